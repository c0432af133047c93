// Package rules runs CEP programs as governance workers.
//
// Each rule has a durable subscription to the types that it reads. Its worker
// commits its outputs together with its place in that queue, so a successor
// replays to exactly the same state and writes nothing twice.
package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

// Kind is the kind of service that Run runs.
const Kind = "rule"

// The extensions of rule files.
const (
	siddhiExtension = ".siddhi"
	veplExtension   = ".vepl"
)

// A Rule is a rule file and its options. It is a service's configuration.
type Rule struct {
	// File's extension selects the language: VEPL for .vepl, else SiddhiQL.
	File, Source string
	// Context is as in vepl.Compile.
	Context vepl.Context `space:",omitempty"`
	// Publish names streams whose rows become entries although queries read them.
	Publish []string `space:",omitempty"`
	// Consume names the inputs whose originals are dropped from the space.
	Consume []string `space:",omitempty"`
	// EventTime, if it names a field, replaces commit time as the rule's clock.
	EventTime cep.EventTime
	// MaxState is as in cep.Options.
	MaxState int64 `space:",omitempty"`
	// When, unless empty, is a worker/expr condition that entries must meet.
	When string `space:",omitempty"`
	// Send names queues that also get each row.
	Send []string `space:",omitempty"`
}

// Compile returns the rule's program.
func (r *Rule) Compile() (program *cep.Program, err error) {
	switch {
	case strings.EqualFold(path.Ext(r.File), veplExtension):
		program, err = vepl.Compile(r.File, r.Source, r.Context)
	case r.Context != "":
		return nil, space.ErrInvalid.Errorf("%s: only a .vepl file has a context", r.File)
	default:
		program, err = siddhiql.Compile(r.File, r.Source)
	}
	if err != nil {
		return nil, err
	} else if program, err = program.WithOutputs(slices.Concat(program.Outputs, r.Publish)...); err != nil {
		return nil, fmt.Errorf("%s: publish: %w", r.File, err)
	}
	return program, nil
}

// A Summary says what a rule does.
type Summary struct {
	File    string   `json:"file"`
	Reads   []string `json:"reads"`
	Writes  []string `json:"writes"`
	Queries []string `json:"queries"`
}

// Check returns a rule's summary, or why it could not be deployed.
func Check(rule Rule) (Summary, error) {
	program, err := rule.deployable()
	if err != nil {
		return Summary{}, err
	}
	return Summary{rule.File, append([]string{}, program.Inputs...), append([]string{}, program.Outputs...), program.Queries}, nil
}

func (r *Rule) deployable() (*cep.Program, error) {
	program, err := r.Compile()
	if err != nil {
		return nil, err
	} else if len(program.Inputs) == 0 {
		return nil, space.ErrInvalid.Errorf("%s: the rule reads no type of entry", r.File)
	}
	for _, output := range program.Outputs {
		if space.IsPlatformType(output) {
			return nil, space.ErrInvalid.Errorf("%s: a rule cannot write %s, which belongs to the platform", r.File, output)
		}
	}
	for _, name := range r.Consume {
		switch {
		case !slices.Contains(program.Inputs, name):
			return nil, space.ErrInvalid.Errorf("%s: cannot consume %.80q, as the rule reads only %s", r.File, name, strings.Join(program.Inputs, ", "))
		case slices.Contains(program.Tracked, name):
			return nil, space.ErrInvalid.Errorf("%s: cannot consume %s, as a query event follows its entries", r.File, name)
		case space.IsPlatformType(name):
			return nil, space.ErrInvalid.Errorf("%s: cannot consume %s, which belongs to the platform", r.File, name)
		}
	}
	return program, nil
}

func (r *Rule) options() cep.Options {
	return cep.Options{MaxState: r.MaxState, EventTime: r.EventTime}
}

// advance moves an engine's clock a timer at a time, for as long as more allows,
// and returns the time that it has reached.
func advance(e *cep.Engine, to int64, more func() bool) (reached int64, err error) {
	for {
		at, ok := e.NextTimer()
		if !ok || at >= to {
			return to, e.Advance(to)
		} else if err := e.Advance(at); err != nil || !more() {
			return at, err
		}
	}
}
