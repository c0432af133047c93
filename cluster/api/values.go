package api

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

// A duration is text such as "30s", as space.ParseDuration reads it.
type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = space.ParseDuration(string(text))
	return err
}

// rawFields are fields that the handler parses. Unlike huma, it keeps the
// error's code, so that fields past a limit are answered with 413.
type rawFields struct{ json []byte }

func (f *rawFields) UnmarshalJSON(data []byte) error {
	f.json = bytes.Clone(data)
	return nil
}

func (rawFields) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

func (f rawFields) parse() (fields space.Fields, err error) {
	if f.json != nil {
		err = fields.UnmarshalJSON(f.json)
	}
	return fields, err
}

// parseNumber reads a transaction's id or a position. Both are text in JSON,
// since they do not fit a float. No text is zero.
func parseNumber[N ~uint64](what, text string) (N, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if text != "" && (err != nil || n == 0) {
		return 0, space.ErrInvalid.Errorf("%.40q is not %s", text, what)
	}
	return N(n), nil
}

func parseTxn(text string) (space.Txn, error) { return parseNumber[space.Txn]("a transaction", text) }

func formatNumber[N ~uint64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(n), 10)
}

// A Template is space.Template in a request.
type Template struct {
	Type   string    `json:"type,omitempty" doc:"Also matches its subtypes. If absent, any type."`
	Match  rawFields `json:"match,omitzero" doc:"Fields that must be equal. A name such as a.b reaches into a map."`
	Where  []string  `json:"where,omitempty" doc:"Conditions as in the CLI, such as total>100."`
	ID     string    `json:"id,omitempty"`
	Unique string    `json:"unique,omitempty"`
	Queue  string    `json:"queue,omitempty" doc:"A subscription, whose queue is searched instead of the space."`
}

func (t *Template) parse(ctx context.Context, s space.Space) (space.Template, error) {
	parsed, err := manage.ParseTemplate(ctx, s, t.Type, t.Where)
	if err != nil {
		return parsed, err
	}
	example, err := t.Match.parse()
	parsed.Where, parsed.Unique, parsed.Queue = append(parsed.Where, space.Example(example)...), t.Unique, t.Queue
	if err == nil && t.ID != "" {
		parsed.ID, err = space.ParseID(t.ID)
	}
	return parsed, err
}

// A Selection is the part of a request that says which entries it is about.
type Selection struct {
	Template
	Or []Template `json:"or,omitempty" maxItems:"1023" doc:"Further templates. An entry may match any."`
}

func (sel *Selection) templates(ctx context.Context, s space.Space) (all []space.Template, _ error) {
	for _, t := range append([]Template{sel.Template}, sel.Or...) {
		parsed, err := t.parse(ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed)
	}
	return all, nil
}

// removable is templates for an operation that removes what it finds, where a
// forgotten type would be costly.
func (sel *Selection) removable(ctx context.Context, s space.Space) ([]space.Template, error) {
	all, err := sel.templates(ctx, s)
	for _, t := range all {
		if t.Type == "" && t.ID == 0 && t.Queue == "" {
			return nil, space.ErrInvalid.Errorf("name the type, the id or the queue of the entries")
		}
	}
	return all, err
}

// A Search is what the requests to read, take and claim have in common.
type Search struct {
	Selection
	Max      int  `json:"max,omitempty" minimum:"1" doc:"The most entries to return. The default is 1."`
	IfExists bool `json:"if_exists,omitempty" doc:"Wait only while a claim or a transaction holds a match."`
	Required bool `json:"required,omitempty" doc:"Refuse, with 404, if nothing matches."`
}

func (q *Search) of(templates []space.Template) space.Search {
	return space.Search{Templates: templates, Max: q.Max, IfExists: q.IfExists, Required: q.Required}
}
