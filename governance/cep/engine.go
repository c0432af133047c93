package cep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// DefaultMaxState is the cap on an engine's state, in bytes, unless one is set.
const DefaultMaxState = 256 << 20

// The reasons for which an engine stops. Its state is whole, and can be saved.
var (
	// ErrRunaway reports queries that feed each other without end.
	ErrRunaway = errors.New("the rule feeds itself without end")
	// ErrStateFull reports that the state has outgrown Options.MaxState.
	ErrStateFull = errors.New("the rule's state is over its cap")
)

// Options configure an engine. Its functions may be nil, and must not call it.
type Options struct {
	// Emit gets the rows of the program's outputs.
	Emit func(Row)
	// Log gets the lines that a rule prints.
	Log func(line string)
	// Trace is told of each event that is captured, and each match.
	Trace func(Trace)
	// MaxState caps Stats.StateBytes. Zero is DefaultMaxState.
	MaxState int64
	// EventTime, if it names a field, runs the clock by that field.
	EventTime EventTime
}

// A Trace is one step of an engine's work.
type Trace struct {
	// Query is empty when an event comes in.
	Query string
	// Matched is set if Row is the query's result, and not an event that it
	// has captured.
	Matched bool
	Row     Row
}

// Stats count an engine's work. They are saved with its state.
type Stats struct {
	Events, Rows int64
	// Late events came when the clock had passed their time.
	Late int64
	// Mismatched counts the fields that could not be read as their attribute's
	// type, and so were null, and the events without a usable event time.
	Mismatched int64
	// Duplicates counts the changes that a table's primary key refused.
	Duplicates int64
	// StateBytes estimates the memory that windows, groups, partial matches
	// and tables hold. It is the same on every machine.
	StateBytes int64
}

// An Engine runs a Program. It is not safe for concurrent use.
//
// Once a method has returned ErrRunaway or ErrStateFull, all return that.
type Engine struct {
	options Options
	streams []stream             // by plan.Stream.Index
	byType  map[string][]*stream // that entries can reach
	queries []*query
	tables  []*table
	waiting reorderer
	stats   Stats
	err     error

	frame     plan.Frame // Now is the clock
	unstarted bool       // some query has yet to start
	alarms    [2]agenda  // loud and quiet
	serial    uint64     // orders alarms and partial matches
	cause     Event      // only its ID and Removed

	// Scratch space. Rows and values are stacks, with a part for each level of
	// queries that feed queries.
	rows          []result
	values        plan.Row
	key           []byte
	depth, budget int
}

// New returns an engine with no state. It starts at the first time that it is
// given.
func New(p *Program, options Options) *Engine {
	options.MaxState = cmp.Or(options.MaxState, DefaultMaxState)
	e := &Engine{options: options, streams: make([]stream, len(p.plan.Streams)), byType: map[string][]*stream{}, unstarted: true}
	e.frame.Now, e.frame.Contains = math.MinInt64, e.contains
	e.waiting.init(e)
	for i, s := range p.plan.Streams {
		e.streams[i] = stream{Stream: s, output: !s.Inner && slices.Contains(p.Outputs, s.Name)}
		if s.Name != "" && !s.Inner {
			e.byType[s.Name] = append(e.byType[s.Name], &e.streams[i])
		}
	}
	for _, t := range p.plan.Tables {
		e.tables = append(e.tables, newTable(e, t))
	}
	for i, compiled := range p.plan.Queries {
		q := &query{Query: compiled, engine: e, rank: i}
		e.queries = append(e.queries, q)
		for _, in := range q.Inputs {
			s := &e.streams[in.Stream.Index]
			s.readers = append(s.readers, reader{in, q})
		}
	}
	return e
}

// Stats returns the engine's figures.
func (e *Engine) Stats() Stats { return e.stats }

// Reads reports whether events of a type reach any stream.
func (e *Engine) Reads(typeName string) bool { return len(e.byType[typeName]) > 0 }

// Push moves the clock to an event's time, and then runs the queries on it.
// An event from before the clock's time is processed too.
func (e *Engine) Push(event Event) error {
	if e.options.EventTime.Field != "" {
		e.waiting.push(event)
	} else {
		e.process(&event)
	}
	return e.err
}

func (e *Engine) process(event *Event) {
	if !e.arrive(event.Time) {
		return
	}
	e.cause.ID, e.cause.Removed = event.ID, event.Removed
	e.deliver(event, event.Type)
	for _, super := range event.Supertypes {
		e.deliver(event, super)
	}
	e.finish()
}

// arrive prepares for an event, and reports whether the engine still runs.
func (e *Engine) arrive(time int64) bool {
	if time < e.frame.Now {
		e.stats.Late++
	}
	if e.advance(time); e.err != nil {
		return false
	}
	e.stats.Events++
	return true
}

func (e *Engine) deliver(event *Event, typeName string) {
	for _, s := range e.byType[typeName] {
		if event.Removed && !s.Tracking {
			continue
		}
		row, next := e.newRow(len(s.Attributes)), 0
		for i := range row {
			row[i] = s.Attributes[i].Default
		}
		for name, v := range event.Fields.All() {
			// Fields mostly come in the order of the attributes.
			i := next
			if i >= len(row) || s.Attributes[i].Name != name {
				if i = s.column(name); i < 0 {
					continue
				}
			}
			row[i], next = detach(e.admit(s.Attributes[i].Type, v)), i+1
		}
		e.enter(s, event.Time, row)
		e.values = e.values[:0]
	}
}

func (e *Engine) admit(t plan.Type, v space.Value) space.Value {
	v, ok := t.Admit(v)
	if !ok {
		e.stats.Mismatched++
	}
	return v
}

// detach returns a value that does not keep its whole entry in memory.
func detach(v space.Value) space.Value {
	switch v.Kind() {
	case space.KindString:
		return space.String(strings.Clone(v.Text()))
	case space.KindBytes, space.KindList, space.KindMap:
		v, _ = space.DecodeValue(string(v.AppendEncoded(nil))) // it has just been encoded
	}
	return v
}

func (e *Engine) enter(s *stream, time int64, row plan.Row) {
	if e.options.Trace != nil {
		e.options.Trace(Trace{Row: s.row(time, row)})
	}
	e.route(s, time, row, "")
}

// finish fires the timers that a late event has set in the past.
func (e *Engine) finish() {
	if len(e.alarms[loud])+len(e.alarms[quiet]) > 0 {
		e.advance(e.frame.Now)
	}
	e.tidy()
}

// An Input sends an engine events that are already values, which saves
// decoding them. It goes by the times given, whatever Options.EventTime says.
type Input struct {
	engine *Engine
	stream *stream
}

// Input returns the way into a stream.
func (e *Engine) Input(name string) (Input, error) {
	for _, s := range e.byType[name] {
		if !s.Tracking {
			return Input{e, s}, nil
		}
	}
	return Input{}, space.ErrInvalid.Errorf("the program has no stream %.80q", name)
}

// Send is like Engine.Push, with a value for each of the stream's attributes.
// It neither keeps nor changes the slice.
func (in Input) Send(time int64, values []space.Value) error {
	e, attributes := in.engine, in.stream.Attributes
	if len(values) != len(attributes) {
		return space.ErrInvalid.Errorf("%s has %d attributes, not %d", in.stream.Name, len(attributes), len(values))
	} else if !e.arrive(time) {
		return e.err
	}
	for i := range values {
		if !attributes[i].Type.Holds(values[i]) {
			given := values
			values = e.newRow(len(given))
			for j, v := range given {
				values[j] = e.admit(attributes[j].Type, v)
			}
			break
		}
	}
	e.enter(in.stream, time, values)
	e.finish()
	return e.err
}

// Advance moves the clock, which never goes back, and emits what falls due.
func (e *Engine) Advance(to int64) error {
	if e.options.EventTime.Field != "" {
		e.waiting.advance(to)
	} else {
		e.advance(to)
	}
	return e.err
}

func (e *Engine) advance(to int64) {
	if e.unstarted {
		e.start(to)
	}
	for len(e.alarms[loud])+len(e.alarms[quiet]) > 0 && e.err == nil {
		a := e.firstAlarm()
		if a.due > max(to, e.frame.Now) {
			break
		}
		e.frame.Now = max(e.frame.Now, a.due)
		r := a.run
		a.stop()
		a.owner.ring()
		e.settle(r, 0, 0)
		e.tidy()
	}
	if e.err == nil {
		e.frame.Now = max(e.frame.Now, to)
	}
}

// start starts the queries that have no saved state.
func (e *Engine) start(at int64) {
	e.unstarted = false
	now := e.frame.Now
	e.frame.Now = max(now, at)
	for _, q := range e.queries {
		if !q.started {
			if q.started, q.origin = true, e.frame.Now; !q.Partitioned {
				q.whole = q.open("")
				q.whole.account()
			}
		}
	}
	e.frame.Now = now
}

// NextTimer returns a time by which Advance should be called, if there is one.
// No row falls due before it. What only frees memory waits for a whole second.
func (e *Engine) NextTimer() (at int64, ok bool) {
	at = math.MaxInt64
	if alarms := e.alarms[quiet]; len(alarms) > 0 {
		at = alarms[0].due + 999 - floorMod(alarms[0].due+999, 1000)
	}
	if alarms := e.alarms[loud]; len(alarms) > 0 {
		at = min(at, alarms[0].due)
	}
	if e.options.EventTime.Field != "" {
		at = e.waiting.nextTimer(at)
	}
	return at, at != math.MaxInt64 && e.err == nil
}

func floorMod(a, n int64) int64 { return (a%n + n) % n }

// tidy ends the work of an event or a timer.
func (e *Engine) tidy() {
	const keptScratch = 1 << 14
	if e.values = e.values[:0]; cap(e.values) > keptScratch {
		e.rows, e.values = nil, nil
	}
	if e.stats.StateBytes > e.options.MaxState && e.err == nil {
		e.err = fmt.Errorf("%w of %d bytes; most is held by %s", ErrStateFull, e.options.MaxState, e.biggest())
	}
}

func (e *Engine) biggest() string {
	name, most := "the events that wait for late ones", e.waiting.bytes
	for _, q := range e.queries {
		if q.bytes > most {
			name, most = q.Name, q.bytes
		}
	}
	for _, t := range e.tables {
		if t.bytes > most {
			name, most = "table "+t.Name, t.bytes
		}
	}
	return name
}
