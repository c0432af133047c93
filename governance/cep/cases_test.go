package cep_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

func readCases[T any](t testing.TB, name string) (cases []T) {
	file, err := os.Open("testdata/" + name)
	must(t, err)
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var c T
		must(t, decoder.Decode(&c))
		cases = append(cases, c)
	}
	return cases
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// An output is a row, and the index of the input that caused it.
type output struct {
	at     int
	typ    string
	time   int64
	fields space.Fields
}

// A way is how a program is driven. None may change its output.
type way struct {
	name string
	// restores saves and restores the engine after each input, and ticks moves
	// the clock in small steps.
	restores, ticks bool
}

var ways = []way{{name: "straight"}, {name: "restoring", restores: true}, {name: "ticking", ticks: true}}

// play runs events, of which one with no type only moves the clock.
func play(t interface{ Fatal(...any) }, p *cep.Program, options cep.Options, w way, events []cep.Event) (outputs []output, stats cep.Stats) {
	at := 0
	options.Emit = func(r cep.Row) { outputs = append(outputs, output{at, r.Type, r.Time, r.Fields()}) }
	e := cep.New(p, options)
	for i, event := range events {
		if at = i; w.ticks && i > 0 {
			from := events[i-1].Time
			for now := from; now < event.Time; now += 1 + (event.Time-from)/300 {
				must(t, e.Advance(now))
			}
		}
		if event.Type == "" {
			must(t, e.Advance(event.Time))
		} else {
			must(t, e.Push(event))
		}
		if w.restores {
			restored, reset, err := cep.Restore(p, options, e.Save())
			if must(t, err); len(reset) > 0 || restored.Stats() != e.Stats() {
				t.Fatal(fmt.Sprintf("restoring after input %d reset %q, and made %+v of %+v", i, reset, restored.Stats(), e.Stats()))
			}
			e = restored
		}
	}
	must(t, e.Flush())
	return outputs, e.Stats()
}

// playEveryWay returns the output, once each way has given the same.
func playEveryWay(t interface{ Fatal(...any) }, p *cep.Program, options cep.Options, events []cep.Event) ([]output, cep.Stats) {
	want, stats := play(t, p, options, ways[0], events)
	for _, w := range ways[1:] {
		if got, gotStats := play(t, p, options, w, events); !slices.Equal(got, want) || gotStats != stats {
			t.Fatal(fmt.Sprintf("%s gives\n%v %+v\nnot\n%v %+v", w.name, got, gotStats, want, stats))
		}
	}
	return want, stats
}

func (o output) String() string { return fmt.Sprintf("%d:%s@%d%s", o.at, o.typ, o.time, o.fields) }

type siddhiCase struct {
	Name, App string
	Observe   []string
	Input     []siddhiRow
	Output    []siddhiRow
	OutputAt  []int `json:"output_at"`
	Types     map[string]map[string]string
}

type siddhiRow struct {
	Stream string
	Time   int64
	Data   space.Fields
}

func TestRecordedSiddhiCases(t *testing.T) {
	t.Parallel()
	for _, c := range readCases[siddhiCase](t, "siddhi.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			p, err := siddhiql.Compile("case.siddhi", c.App)
			must(t, err)
			p, err = p.WithOutputs(c.Observe...)
			must(t, err)
			var events []cep.Event
			for _, in := range c.Input {
				events = append(events, cep.Event{Type: in.Stream, Time: in.Time, Fields: in.Data})
			}
			got, _ := playEveryWay(t, p, cep.Options{}, events)
			same := len(got) == len(c.Output)
			for i := 0; same && i < len(got); i++ {
				want := c.Output[i]
				same = got[i].typ == want.Stream && got[i].at == c.OutputAt[i] && sameFields(got[i].fields, want.Data, c.Types[want.Stream])
			}
			if !same {
				t.Errorf("got %v\nwant %v at %v", got, c.Output, c.OutputAt)
			}
		})
	}
}

func sameFields(got, want space.Fields, types map[string]string) bool {
	for name, w := range want.All() {
		g := got.Get(name)
		same := g == w
		if g.Kind() == space.KindFloat && types[name] == "float" {
			same = float32(g.Float()) == float32(w.Float())
		} else if g.Kind() == space.KindFloat && types[name] == "double" {
			same = w.IsNumber() && math.Abs(g.Float()-w.Float()) <= 1e-9*max(1, math.Abs(w.Float()))
		}
		if !same {
			return false
		}
	}
	return got.Len() == want.Len()
}

type veplCase struct {
	Name, Source string
	Context      vepl.Context
	Input        []struct {
		Event  string
		Time   int64
		Params space.Fields
	}
	Fired []string
}

func TestDerivedVEPLCases(t *testing.T) {
	t.Parallel()
	for _, c := range readCases[veplCase](t, "vepl.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			p, err := vepl.Compile("case.vepl", c.Source, c.Context)
			must(t, err)
			var events []cep.Event
			for _, in := range c.Input {
				events = append(events, cep.Event{Type: in.Event, Time: in.Time, Fields: in.Params})
			}
			outputs, _ := playEveryWay(t, p, cep.Options{}, events)
			var fired []string
			for _, o := range outputs {
				fired = append(fired, o.typ)
			}
			if !slices.Equal(fired, c.Fired) {
				t.Errorf("fired %v, want %v", fired, c.Fired)
			}
		})
	}
}
