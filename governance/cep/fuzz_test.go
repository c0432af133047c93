package cep_test

import (
	"errors"
	"testing"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

// exercise checks that a source is refused at a place, or else runs.
func exercise(t *testing.T, p *cep.Program, err error) {
	if err != nil {
		if _, placed := errors.AsType[*cep.SyntaxError](err); !placed {
			t.Fatal(err)
		}
		return
	}
	options := cep.Options{MaxState: 1 << 20, Emit: func(r cep.Row) { r.Fields() }, Log: func(string) {}}
	e := cep.New(p, options)
	for i := range int64(6) {
		for _, input := range p.Inputs {
			if e.Push(cep.Event{Type: input, Time: 400 * i, Fields: space.NewFields(space.F("k", "x"), space.F("v", i%3))}) != nil {
				return
			}
		}
		e, _, err = cep.Restore(p, options, e.Save())
		must(t, err)
	}
}

func FuzzSiddhiQL(f *testing.F) {
	for _, c := range readCases[siddhiCase](f, "siddhi.jsonl") {
		f.Add(c.App)
	}
	for _, c := range siddhiBehaviours {
		f.Add(streams + c.query)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := siddhiql.Compile("fuzz", source)
		exercise(t, p, err)
	})
}

func FuzzVEPL(f *testing.F) {
	for _, c := range readCases[veplCase](f, "vepl.jsonl") {
		f.Add(c.Source)
	}
	for _, c := range veplBehaviours {
		f.Add(veplSource(c.pattern))
	}
	f.Add(`trait t { v: int = 1 } atomicEvent a with t queryEvent q(k: String) as A(k, v > 1) lost rule r on q, a { println("x" + 1) }`)
	f.Fuzz(func(t *testing.T, source string) {
		p, err := vepl.Compile("fuzz", source, "")
		exercise(t, p, err)
	})
}
