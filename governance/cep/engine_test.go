package cep_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

func randomEvents(random *rand.Rand, n int, types string) (events []cep.Event) {
	var now int64
	for range n {
		now += int64(random.IntN(3) * random.IntN(400))
		v := space.Int(int64(random.IntN(20) - 5))
		if random.IntN(10) == 0 {
			v = space.Value{}
		}
		fields := space.NewFields(space.F("k", string(rune('x'+random.IntN(3)))), space.F("v", v), space.F("ts", now))
		events = append(events, cep.Event{Type: string(types[random.IntN(len(types))]), Time: now, Fields: fields})
	}
	return events
}

// recompute returns the aggregates of a window's events that have a key.
func recompute(window []cep.Event, key space.Value) space.Fields {
	var n, sum, squares float64
	var values []float64
	distinct := map[space.Value]bool{}
	for _, e := range window {
		if v := e.Fields.Get("v"); e.Fields.Get("k") == key {
			if n, distinct[v] = n+1, true; !v.IsNull() {
				values, sum = append(values, v.Float()), sum+v.Float()
			}
		}
	}
	fields := []space.Field{space.F("k", key), space.F("n", int64(n)), space.F("kinds", len(distinct))}
	if len(values) == 0 {
		return space.NewFields(append(fields, space.Field{Name: "total"}, space.Field{Name: "lo"}, space.Field{Name: "hi"}, space.Field{Name: "mean"}, space.Field{Name: "sd"})...)
	}
	mean := sum / float64(len(values))
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return space.NewFields(append(fields, space.F("total", int64(sum)), space.F("lo", int64(slices.Min(values))), space.F("hi", int64(slices.Max(values))),
		space.F("mean", mean), space.F("sd", math.Sqrt(squares/float64(len(values)))))...)
}

func TestWindowsAgreeWithRecomputation(t *testing.T) {
	t.Parallel()
	// Each gives the contents of the windows that the newest event makes count.
	recent := func(seen []cep.Event) []cep.Event {
		return slices.DeleteFunc(slices.Clone(seen), func(e cep.Event) bool { return e.Time <= seen[len(seen)-1].Time-1000 })
	}
	last := func(seen []cep.Event, n int) []cep.Event { return seen[max(len(seen)-n, 0):] }
	closed := func(seen []cep.Event) []cep.Event {
		batch := func(e cep.Event) int64 { return (e.Time - seen[0].Time) / 1000 }
		if n := len(seen); n < 2 || batch(seen[n-1]) == batch(seen[n-2]) {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(seen), func(e cep.Event) bool { return batch(e) != batch(seen[len(seen)-2]) })
	}
	windows := map[string]func(seen []cep.Event) []cep.Event{
		"time(1 sec)": recent, "externalTime(ts, 1 sec)": recent, "timeBatch(1 sec)": closed, "externalTimeBatch(ts, 1 sec)": closed,
		"length(5)":            func(seen []cep.Event) []cep.Event { return last(seen, 5) },
		"timeLength(1 sec, 4)": func(seen []cep.Event) []cep.Event { return last(recent(seen), 4) },
		"lengthBatch(4)":       func(seen []cep.Event) []cep.Event { return last(seen, 4*(1-min(len(seen)%4, 1))) },
		"session(600, k)": func(seen []cep.Event) (session []cep.Event) {
			newest := seen[len(seen)-1]
			for _, e := range slices.Backward(seen) {
				if e.Fields.Get("k") == newest.Fields.Get("k") && newest.Time-e.Time < 600 {
					session, newest = append(session, e), e
				}
			}
			return session
		},
	}
	for window, contents := range windows {
		p := compile(t, "define stream A (k string, v int, ts long); from A#window."+window+` select k, count() as n, distinctCount(v) as kinds,
			sum(v) as total, min(v) as lo, max(v) as hi, avg(v) as mean, stdDev(v) as sd group by k insert into O`)
		for seed := range uint64(6) {
			events := randomEvents(rand.New(rand.NewPCG(seed, 1)), 80, "A")
			var want []space.Fields
			for i := range events {
				held, keys := contents(events[:i+1]), []space.Value{}
				reported := events[i : i+1]
				if strings.Contains(window, "Batch") {
					reported = held
				}
				for _, e := range reported {
					if key := e.Fields.Get("k"); !slices.Contains(keys, key) {
						keys, want = append(keys, key), append(want, recompute(held, key))
					}
				}
			}
			got, _ := playEveryWay(t, p, cep.Options{}, events)
			if !slices.EqualFunc(got, want, func(o output, w space.Fields) bool {
				return sameFields(o.fields, w, map[string]string{"mean": "double", "sd": "double"})
			}) {
				t.Fatalf("%s with seed %d:\n got %v\nwant %v", window, seed, got, want)
			}
		}
	}
}

func TestRestoringAndTickingChangeNothingOnRandomInput(t *testing.T) {
	t.Parallel()
	var programs []*cep.Program
	for _, c := range siddhiBehaviours {
		programs = append(programs, compile(t, streams+c.query))
	}
	for _, c := range veplBehaviours {
		p, err := vepl.Compile("test.vepl", veplSource(c.pattern), c.context)
		must(t, err)
		programs = append(programs, p)
	}
	for _, p := range programs {
		for seed := range uint64(3) {
			playEveryWay(t, p, cep.Options{}, randomEvents(rand.New(rand.NewPCG(seed, 2)), 60, "AABC"))
		}
	}
}

func TestALargeValueLeavesASumWhole(t *testing.T) {
	p := compile(t, "define stream A (v double); from A#window.length(2) select sum(v) as total insert into O")
	var events []cep.Event
	for _, v := range []float64{1e20, 1, 2, math.Inf(1), 1e308, 3, 4} {
		events = append(events, cep.Event{Type: "A", Fields: space.NewFields(space.F("v", v))})
	}
	if got, _ := playEveryWay(t, p, cep.Options{}, events); got[2].fields.Get("total").Float() != 3 || got[6].fields.Get("total").Float() != 7 {
		t.Error(got)
	}
}

func TestStateIsEmptyAWindowAfterAMillionOneOffKeys(t *testing.T) {
	t.Parallel()
	for query, keys := range map[string]int{
		"from A#window.time(10 sec) select k, count() as n group by k insert into O":                                     1_000_000,
		"partition with (k of A) begin from every a=A -> b=A within 10 sec select a.k insert into O; end":                20_000,
		"partition with (k of A) begin from A#window.timeBatch(5 sec) select k, max(v) as m insert into O; end":          20_000,
		"from every a=A -> not B[k == a.k] for 10 sec select a.k insert into O":                                          20_000,
		"from A#window.session(10 sec, k) select k, distinctCount(v) as n group by k insert into O":                      20_000,
		"from A select k group by k output first every 10 sec insert into O":                                             20_000,
		"from A#window.time(10 sec) as a join A#window.time(9 sec) as b on a.k == b.k select count() as n insert into O": 20_000,
	} {
		e := cep.New(compile(t, streams+query), cep.Options{})
		in, err := e.Input("A")
		must(t, err)
		for i := range keys {
			must(t, in.Send(int64(i), []space.Value{space.String(fmt.Sprint(i)), space.Int(1)}))
		}
		held := e.Stats().StateBytes
		must(t, e.Advance(int64(keys)+10_000))
		if _, ticking := e.NextTimer(); held == 0 || e.Stats().StateBytes != 0 || len(e.Save()) > 200 || ticking {
			t.Errorf("%s: of %d bytes, %d are left, and %d are saved", query, held, e.Stats().StateBytes, len(e.Save()))
		}
	}
}

func TestTheCapStopsEveryCopyAtTheSameEvent(t *testing.T) {
	p, options := compile(t, streams+"@info(name='totals') from A select k, sum(v) as total group by k insert into O"), cep.Options{MaxState: 4096}
	straight, restored := cep.New(p, options), cep.New(p, options)
	for i := 0; ; i++ {
		event := script(fmt.Sprint("A:", i))[0]
		err, other := straight.Push(event), restored.Push(event)
		if fmt.Sprint(err) != fmt.Sprint(other) || i > 100 {
			t.Fatalf("at event %d: %v and %v", i, err, other)
		} else if errors.Is(err, cep.ErrStateFull) && strings.Contains(err.Error(), "query totals") {
			return
		}
		restored, _, err = cep.Restore(p, options, restored.Save())
		must(t, err)
	}
}

func TestQueriesThatFeedThemselvesAreStopped(t *testing.T) {
	for _, queries := range []string{"from A insert into A", "from A insert into B; from B[v < 40] select k, v + 1 as v insert into A; from A insert into B"} {
		e := cep.New(compile(t, streams+queries), cep.Options{})
		if err := e.Push(script("A")[0]); !errors.Is(err, cep.ErrRunaway) || !errors.Is(e.Advance(1), cep.ErrRunaway) {
			t.Errorf("%s: %v", queries, err)
		}
	}
}

func TestUnderEventTimeShufflingWithinTheLatenessChangesNothing(t *testing.T) {
	t.Parallel()
	p := compile(t, streams+`from A#window.timeBatch(2 sec) select k, v, count() as n group by k insert into O;
		from every a=A -> not B[k == a.k] for 500 millisec select a.k, a.v insert into P`)
	options := cep.Options{EventTime: cep.EventTime{Field: "ts", Lateness: time.Second}}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		events := randomEvents(random, 60, "AB")
		want, _ := play(t, p, cep.Options{EventTime: options.EventTime}, ways[0], arriving(events))
		for i := range events {
			events[i].Time += random.Int64N(1001)
		}
		slices.SortStableFunc(events, func(a, b cep.Event) int { return int(a.Time - b.Time) })
		got, stats := playEveryWay(t, p, options, arriving(events))
		if brief(got) != brief(want) || len(got) == 0 || stats.Late != 0 {
			t.Fatalf("seed %d, with %d late:\n got %s\nwant %s", seed, stats.Late, brief(got), brief(want))
		}
		if _, stats := play(t, p, options, ways[0], arriving(append(events, events[0]))); stats.Late != 1 || stats.Events != 61 {
			t.Fatalf("seed %d: with one late event, the figures are %+v", seed, stats)
		}
	}
}

// arriving returns events that arrive a millisecond apart.
func arriving(events []cep.Event) []cep.Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Time = int64(1e6 + i)
	}
	return events
}

func TestDamagedStateIsRefused(t *testing.T) {
	p := compile(t, streams+"from A insert into O")
	saved := cep.New(p, cep.Options{}).Save()
	saved[3]++
	if _, _, err := cep.Restore(p, cep.Options{}, saved); !errors.Is(err, space.ErrInvalid) {
		t.Error(err)
	}
}
