// Package rulebench has the workloads of `space bench rules`.
//
// Their events come from a fixed generator, and a run fails unless its rows have
// the count and the sum that Siddhi 5.1.33 gives for them.
package rulebench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/space"
)

const (
	firstTime = 1_700_000_000_000
	passes    = 5

	callStream  = "define stream ApiCall (api string, status int, latencyMs long);\n"
	windowQuery = "from ApiCall#window.time(60 sec) select api, count() as v group by api having v >= 10 insert into Out;"
	absentQuery = `define stream Orders (id string, cents long); define stream Payment (orderId string);
		from every o=Orders -> not Payment[orderId == o.id] for %d sec select o.id as id, o.cents as v insert into Out;`
)

// A Result is one workload's. It has a rate, or else a latency in milliseconds.
type Result struct {
	Workload  string  `json:"workload"`
	Events    int     `json:"events"`
	Rows      int64   `json:"rows"`
	Sum       int64   `json:"sum"`
	PerSecond float64 `json:"per_second,omitempty"`
	P50       float64 `json:"p50_ms,omitempty"`
}

type workload struct {
	want   Result
	source string
	event  func(i int) (stream int, fields []space.Field)
	types  []string
}

var workloads = []workload{
	{Result{Workload: "filter", Events: 1_000_000, Rows: 149_744, Sum: 93_527_763},
		callStream + "from ApiCall[status >= 500 and latencyMs > 250] select api, latencyMs as v insert into Out;", call, []string{"ApiCall"}},
	window,
	{Result{Workload: "pattern", Events: 300_000, Rows: 32_296, Sum: 16_024_725},
		callStream + `partition with (api of ApiCall) begin
			from every a=ApiCall[status >= 500] -> b=ApiCall[status == 200] within 10 sec select a.api as api, b.latencyMs as v insert into Out;
		end;`, call, []string{"ApiCall"}},
	{Result{Workload: "absent", Events: 200_000, Rows: 10_027, Sum: 50_031_164}, fmt.Sprintf(absentQuery, 1), orderOrPayment, []string{"Orders", "Payment"}},
	{Result{Workload: "absent30", Events: 60_000, Rows: 1_464, Sum: 7_359_791}, fmt.Sprintf(absentQuery, 30), orderOrPayment, []string{"Orders", "Payment"}},
}

var window = workload{Result{Workload: "window", Events: 500_000, Rows: 68_834, Sum: 759_480}, callStream + windowQuery, call, []string{"ApiCall"}}

// draw is SplitMix64, less its lowest bit.
func draw(i int) int64 {
	z := uint64(i+1) * 0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return int64((z ^ z>>31) >> 1)
}

func call(i int) (int, []space.Field) {
	h, status := draw(i), int64(200)
	if h/10000%10 < 2 {
		status = 500
	}
	return 0, []space.Field{text("api", "api-", h%10000), {Name: "status", Value: space.Int(status)}, {Name: "latencyMs", Value: space.Int(h / 100000 % 1000)}}
}

func orderOrPayment(i int) (int, []space.Field) {
	switch h := draw(i); {
	case i%2 == 0:
		return 0, []space.Field{text("id", "o-", int64(i/2)), {Name: "cents", Value: space.Int(h % 10000)}}
	case i/2 < 50 || h%10 == 0:
		return 1, []space.Field{{Name: "orderId", Value: space.String("none")}}
	default:
		return 1, []space.Field{text("orderId", "o-", int64(i/2-50))}
	}
}

func text(name, prefix string, n int64) space.Field {
	return space.Field{Name: name, Value: space.String(prefix + strconv.FormatInt(n, 10))}
}

// An event is built before the clock starts, in one of two forms.
type event struct {
	stream int
	values []space.Value
	fields space.Fields
}

func (w *workload) events(encoded bool) []event {
	events := make([]event, w.want.Events)
	for i := range events {
		stream, fields := w.event(i)
		if events[i].stream = stream; encoded {
			events[i].fields = space.NewFields(fields...)
			continue
		}
		events[i].values = make([]space.Value, len(fields))
		for j, f := range fields {
			events[i].values[j] = f.Value
		}
	}
	return events
}

// pass sends events one at a time through a new engine, and times only that.
func (w *workload) pass(events []event) (time.Duration, error) {
	program, err := siddhiql.Compile(w.want.Workload, w.source)
	if err != nil {
		return 0, err
	}
	var rows, sum int64
	engine := cep.New(program, cep.Options{Emit: func(r cep.Row) { rows, sum = rows+1, sum+r.Values[1].Int() }})
	inputs := make([]cep.Input, len(w.types))
	for i, name := range w.types {
		if inputs[i], err = engine.Input(name); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	for i := 0; i < len(events) && err == nil; i++ {
		if e := &events[i]; e.values != nil {
			err = inputs[e.stream].Send(firstTime+int64(i), e.values)
		} else {
			err = engine.Push(cep.Event{Type: w.types[e.stream], Time: firstTime + int64(i), Fields: e.fields})
		}
	}
	if err == nil {
		err = w.verify(rows, sum)
	}
	return time.Since(start), err
}

func (w *workload) verify(rows, sum int64) error {
	if rows != w.want.Rows || sum != w.want.Sum {
		return fmt.Errorf("%s gave %d rows that sum to %d, not %d and %d", w.want.Workload, rows, sum, w.want.Rows, w.want.Sum)
	}
	return nil
}

// Alone times the engine on each workload: the median of five passes. Its events
// are values, as Siddhi's are, or else encoded entries.
func Alone(ctx context.Context, encoded bool) (results []Result, err error) {
	for _, w := range workloads {
		events, times := w.events(encoded), make([]time.Duration, passes)
		runtime.GC()
		for i := range times {
			if times[i], err = w.pass(events); err != nil {
				return results, err
			} else if ctx.Err() != nil {
				return results, ctx.Err()
			}
		}
		result := w.want
		result.PerSecond = float64(len(events)) / median(times).Seconds()
		results = append(results, result)
	}
	return results, nil
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
