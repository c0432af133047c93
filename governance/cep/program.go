// Package cep is a complex event processing engine.
//
// It is pure, like the store: events and clock advances go in, rows come out,
// and its state can be saved. The same input gives the same output, however
// the clock's advances are cut and wherever the state is saved and restored.
// The packages siddhiql and vepl compile its programs.
//
// All times are Unix milliseconds.
package cep

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

// A SyntaxError is a mistake in a rule file, with its line and column.
type SyntaxError = syntax.Error

// An Event is an entry that a program reads.
type Event struct {
	Type   string
	Time   int64
	Fields space.Fields
	// Supertypes are further types whose streams get the event.
	Supertypes []string
	// ID tells the versions of one entry from other entries, and Removed says
	// that it has left the space. Only query events look at them.
	ID      space.ID
	Removed bool
}

// A Row is an output of a program.
type Row struct {
	Type string
	Time int64
	// Values are in the order of the stream's attributes. The engine reuses the
	// slice once Options.Emit has returned.
	Values     []space.Value
	attributes []plan.Attribute
}

// Fields returns the row as an entry's fields.
func (r Row) Fields() space.Fields {
	fields := make([]space.Field, 0, 8)
	for i, v := range r.Values {
		if r.attributes[i].Type == plan.Float && !v.IsNull() {
			// The shortest decimal keeps 0.1f from becoming 0.10000000149.
			v = plan.Double.Parse(strconv.FormatFloat(v.Float(), 'g', -1, 32))
		}
		fields = append(fields, space.Field{Name: r.attributes[i].Name, Value: v})
	}
	return space.NewFields(fields...)
}

// A Program is a compiled rule file. It is immutable, and engines may share it.
type Program struct {
	// Inputs are the types of entry that it reads, and Outputs those that it
	// writes.
	Inputs, Outputs []string
	// Tracked are the inputs whose removals it must be told of too.
	Tracked []string
	// Queries are the names of its queries.
	Queries []string
	plan    *plan.Plan
}

// NewProgram is for the front ends. The program's outputs are the streams that
// its queries write and do not read.
func NewProgram(compiled *plan.Plan) *Program {
	p := &Program{plan: compiled}
	read, written := make([]bool, len(compiled.Streams)), make([]bool, len(compiled.Streams))
	for _, q := range compiled.Queries {
		p.Queries = append(p.Queries, q.Name)
		for _, in := range q.Inputs {
			read[in.Stream.Index] = true
		}
		if _, isWatch := q.Source.(*plan.Watch); q.Into != nil && !isWatch {
			written[q.Into.Index] = true
		}
	}
	for i, s := range compiled.Streams {
		if s.External && read[i] && !slices.Contains(p.Inputs, s.Name) {
			p.Inputs = append(p.Inputs, s.Name)
		}
		if s.Tracking && !slices.Contains(p.Tracked, s.Name) {
			p.Tracked = append(p.Tracked, s.Name)
		}
		if written[i] && !read[i] && !s.Inner && !slices.Contains(p.Outputs, s.Name) {
			p.Outputs = append(p.Outputs, s.Name)
		}
	}
	return p
}

// WithOutputs returns the program with just these outputs, each a stream that
// one of its queries writes. An output stops being an input, unless its rows
// are made from rows of its own.
func (p *Program) WithOutputs(names ...string) (*Program, error) {
	var written []string
	for _, q := range p.plan.Queries {
		if q.Into != nil && q.Into.Name != "" && !q.Into.Inner && !slices.Contains(written, q.Into.Name) {
			written = append(written, q.Into.Name)
		}
	}
	changed := *p
	changed.Outputs = nil
	for _, name := range names {
		if !slices.Contains(written, name) {
			return nil, space.ErrInvalid.Errorf("no query writes %.80q; the streams written are: %s", name, strings.Join(written, ", "))
		} else if !slices.Contains(changed.Outputs, name) {
			changed.Outputs = append(changed.Outputs, name)
		}
	}
	changed.Inputs = slices.DeleteFunc(slices.Clone(p.Inputs), func(name string) bool {
		return slices.Contains(names, name) && !p.feedsItself(name)
	})
	return &changed, nil
}

func (p *Program) feedsItself(name string) bool {
	reached := map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		for _, q := range p.plan.Queries {
			reads := slices.ContainsFunc(q.Inputs, func(in plan.Input) bool { return in.Stream.Name == queue[0] })
			if reads && q.Into != nil && !reached[q.Into.Name] {
				reached[q.Into.Name] = true
				queue = append(queue, q.Into.Name)
			}
		}
	}
	return reached[name]
}
