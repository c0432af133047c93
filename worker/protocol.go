package worker

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// maxOutput bounds a result as JSON, which is wordier than an entry.
	maxOutput = 4 * space.MaxEntrySize
	// maxLine bounds a line of a log, and maxQuote what an error quotes.
	maxLine  = 2 << 10
	maxQuote = 300
)

var errTooMuchOutput = errors.New("the output is over the limit of 4 MiB; an entry holds at most 1 MiB")

// sourceID is the id of the job's entry or, for a queue's copy, its original.
func (j *Job) sourceID() string {
	if j.Change.Kind != 0 {
		return j.Change.Source.String()
	}
	return j.ID.String()
}

// appendInput appends what a program or a server gets: a line of JSON with the
// entry's fields, and its metadata under _meta.
func appendInput(b []byte, job *Job) []byte {
	fields := job.Fields
	if _, shadows := fields.Lookup("_meta"); shadows {
		fields = fields.Without("_meta")
	}
	b = space.Map(fields).AppendJSON(b)
	if b = b[:len(b)-1]; fields.Len() > 0 {
		b = append(b, ',')
	}
	b = append(append(b, `"_meta":{"id":"`...), job.sourceID()...)
	b = space.String(job.Type).AppendJSON(append(b, `","type":`...))
	b = strconv.AppendInt(append(b, `,"attempt":`...), int64(job.Attempt), 10)
	b = append(append(b, `,"idempotency_key":"`...), job.IdempotencyKey()...)
	return append(b, "\"}}\n"...)
}

func trimOutput(output []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\uFEFF")))
}

// parseOutput reads a JSON object, or nothing.
func parseOutput(output []byte, secrets *secrets) (space.Fields, error) {
	if output = trimOutput(output); len(output) == 0 {
		return space.Fields{}, nil
	}
	v, err := space.ParseJSON(output)
	if err != nil {
		return space.Fields{}, fmt.Errorf("the output must be one JSON object, with logs on stderr (%w): %s", err, secrets.excerpt(output, maxQuote))
	} else if v.Kind() != space.KindMap {
		return space.Fields{}, fmt.Errorf("the output must be a JSON object, not %s", secrets.excerpt(output, maxQuote))
	}
	return v.Fields(), nil
}

// resultOf returns the fields to merge, or the failure that an answer reports.
func resultOf(job *Job, answer space.Fields) (space.Fields, error) {
	if why := answer.Get("_error"); !why.IsNull() {
		err := errors.New(why.String())
		if why.Kind() == space.KindString {
			err = errors.New(why.Text())
		}
		if answer.Get("_permanent").Equal(space.Bool(true)) {
			err = Permanent(err)
		}
		return space.Fields{}, err
	}
	// JSON has no times or bytes, so one that is merely echoed must not
	// replace the original.
	var echoes map[string]string
	for name, v := range job.Fields.All() {
		if kind := v.Kind(); kind == space.KindTime || kind == space.KindBytes || kind == space.KindList || kind == space.KindMap {
			if echoes == nil {
				echoes = map[string]string{}
			}
			echoes[name] = v.String()
		}
	}
	kept := make([]space.Field, 0, 16)
	for name, v := range answer.All() {
		if echo, ok := echoes[name]; name != "_meta" && name != "_error" && name != "_permanent" && (!ok || echo != v.String()) {
			kept = append(kept, space.Field{Name: name, Value: v})
		}
	}
	return space.NewFields(kept...), nil
}
