package rules

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// progress is a rule's state entry. Its version fences the rule's worker.
//
// The journal is the front of the rule's queue, through Cursor: it is trimmed
// only when a checkpoint has replaced it. A successor restores the checkpoint,
// moves the clock to Start, replays the journal and moves the clock to Clock.
// Of the outputs that this gives, the first Written are in the space already.
type progress struct {
	Owner      string
	Checkpoint blob.Manifest
	Start      int64
	Written    int64
	Reading    reading
	// Journal counts the journal's entries, which status leaves out of the backlog.
	Journal int64
	// Refused and Duplicates count the rows that the space would not take.
	Refused, Duplicates int64
	LastRefusal         string `space:",omitempty"`
}

func (progress) EntryType() string { return grid.StateEntries }

// reading is how far a rule has read, and what came of that.
type reading struct {
	Cursor, Clock int64
	// Seq is the number of the change at Cursor.
	Seq int64
	// Supertypes are those that the journal's types had when they were read. The
	// map is replaced, never changed.
	Supertypes map[string][]string `space:",omitempty"`
	// Stopped says why the rule does not run, and Reset what its last change
	// has emptied.
	Stopped string `space:",omitempty"`
	Reset   string `space:",omitempty"`
	// Pardoned is the number of the last change that waited while the rule was
	// stopped. The entries that have stopped it must not stop its successor.
	Pardoned int64 `space:",omitempty"`
	// Untested counts the entries on which Rule.When failed.
	Untested int64
}

// A checkpoint is the rule that wrote the journal, and its engine's state.
func encodeCheckpoint(config space.Fields, state []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32(nil, uint32(config.Size())), config.Encoded()...), state...)
}

// decodeCheckpoint reads data that its manifest has verified.
func decodeCheckpoint(data []byte) (config space.Fields, state []byte, err error) {
	end := 4 + binary.BigEndian.Uint32(data)
	config, err = space.DecodeFields(string(data[4:end]))
	return config, data[end:], err
}

// Backlog returns how many entries wait for a rule, by its service's Owner.
func Backlog(ctx context.Context, s space.Space, owner string) (int64, error) {
	s = space.OnPlatform(s)
	state, err := space.Read[progress](ctx, s, space.WithUnique(owner))
	if err != nil && !errors.Is(err, space.ErrNotFound) {
		return 0, err
	}
	received, err := receivedBy(ctx, s, owner)
	return max(received-state.Value.Reading.Seq, 0), err
}

func receivedBy(ctx context.Context, s space.Space, queue string) (int64, error) {
	reply, err := space.Do(ctx, s, space.StatsOp{})
	if err != nil {
		return 0, err
	}
	for _, q := range reply.Last().Stats.Queues {
		if q.Name == queue {
			return int64(q.Seq), nil
		}
	}
	return 0, space.ErrNotFound.Errorf("there is no rule %.80s", queue)
}

// figures are what status shows of a rule, besides its progress.
type figures struct {
	cep.Stats
	clock string
	// lag is how old the last entry read was, if more were waiting.
	lag int64
}

func describe(p *progress, f figures, blocked string) grid.Detail {
	fields := []space.Field{
		space.F("clock", f.clock), space.F("events", f.Events), space.F("firings", f.Rows),
		space.F("lag_ms", f.lag), space.F("state_bytes", f.StateBytes),
	}
	var warnings []string
	note := func(name string, n int64, warning string) {
		if n > 0 {
			if fields = append(fields, space.F(name, n)); warning != "" {
				warnings = append(warnings, warning)
			}
		}
	}
	if p.Reading.Stopped != "" {
		warnings = append(warnings, "stopped: "+p.Reading.Stopped+"; deploy a changed rule to go on, or undeploy it, before its queue fills and refuses writes")
	}
	if blocked != "" {
		warnings = append(warnings, "waiting to write: "+blocked)
	}
	note("late", f.Late, "")
	note("duplicates", f.Duplicates+p.Duplicates, "")
	note("mismatched", f.Mismatched, "some fields were not of their declared type, and were read as null")
	note("untested", p.Reading.Untested, "its condition failed on some entries, which were left out")
	note("refused", p.Refused, fmt.Sprintf("rows were refused, and are kept as %s entries: %s", RefusalEntries, p.LastRefusal))
	if p.Reading.Reset != "" {
		fields = append(fields, space.F("reset", p.Reading.Reset))
	}
	return grid.Detail{Figures: space.NewFields(fields...), Warning: strings.Join(warnings, "; ")}
}
