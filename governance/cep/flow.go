package cep

import (
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

const (
	// maxDepth limits a chain of rows, each made from the one before.
	maxDepth = 10_000
	// maxDerived limits the rows that come of one row, at any depth.
	maxDerived = 1_000_000
	// maxStepRows limits the rows that wait to be passed on.
	maxStepRows = 4_000_000
	// maxSpares limits the empty runs that a query keeps for reuse.
	maxSpares = 64
)

type stream struct {
	*plan.Stream
	readers []reader
	output  bool
}

type reader struct {
	plan.Input
	query *query
}

func (s *stream) column(name string) int {
	return slices.IndexFunc(s.Attributes, func(a plan.Attribute) bool { return a.Name == name })
}

func (s *stream) row(time int64, values plan.Row) Row {
	return Row{Type: s.Name, Time: time, Values: values, attributes: s.Attributes}
}

type query struct {
	*plan.Query
	engine  *Engine
	rank    int
	started bool
	origin  int64 // when it started
	bytes   int64

	whole  *run            // unless it is partitioned
	runs   map[string]*run // by key
	oldest []*run          // all of runs in order, if it is lasting
	spares []*run
}

// A run is a query's state for one key of its partition.
//
// Its parts count what they hold in bytes. At zero it behaves as a new run
// would, and has no alarm set, so it can be dropped or used for another key.
type run struct {
	engine   *Engine
	query    *query
	key      string
	source   source
	selector selector
	bytes    int64
	charged  int64 // to the engine
	filed    bool  // in query.runs
}

// A source turns a query's input into calls of its selector. The row that it
// accepts is borrowed, and is also the frame's.
type source interface {
	accept(port int, time int64, row plan.Row)
	code(*coder)
}

// A result is a row on its way out of a query.
type result struct {
	time   int64
	values plan.Row
	group  string
	// Rejected rows failed having. Gone ones say that their group has emptied,
	// or their event left the window.
	rejected, gone bool
}

func (q *query) newRun(key string) *run {
	r := &run{engine: q.engine, query: q, key: key}
	r.selector.init(r)
	switch s := q.Source.(type) {
	case *plan.Single:
		r.source = newSingle(r, s)
	case *plan.Join:
		r.source = newJoin(r, s)
	case *plan.Pattern:
		r.source = newPattern(r, s)
	case *plan.Automaton:
		r.source = newAutomaton(r, s)
	case *plan.Watch:
		r.source = &watch{run: r, plan: s}
	}
	return r
}

// open returns an empty run, ready for events.
func (q *query) open(key string) *run {
	if n := len(q.spares); n > 0 {
		r := q.spares[n-1]
		r.key, q.spares = key, q.spares[:n-1]
		return r
	}
	r := q.newRun(key)
	if p, ok := r.source.(*pattern); ok {
		p.start()
	}
	return r
}

func (q *query) runFor(key []byte) *run {
	if r := q.runs[string(key)]; r != nil {
		return r
	}
	return q.open(string(key))
}

// account charges the engine for the run, and files or drops a partition's.
func (r *run) account() {
	q, size := r.query, r.bytes
	switch {
	case !q.Partitioned:
	case r.bytes != 0 || q.Lasting:
		if size += runSize + int64(len(r.key)); !r.filed {
			r.filed = true
			if put(&q.runs, r.key, r); q.Lasting {
				q.oldest = append(q.oldest, r)
			}
		}
	default:
		if r.filed {
			r.filed = false
			drop(&q.runs, r.key)
		}
		if len(q.spares) < maxSpares {
			q.spares = append(q.spares, r)
		}
	}
	q.bytes += size - r.charged
	r.engine.stats.StateBytes += size - r.charged
	r.charged = size
}

// route gives a row to the queries that read its stream. The key is that of
// the partition that it comes from.
func (e *Engine) route(s *stream, time int64, row plan.Row, key string) {
	f := &e.frame
	for i := range s.readers {
		in := &s.readers[i]
		q := in.query
		f.Row, f.Time = row, time
		switch {
		case !in.Filter.Holds(f):
		case !q.Partitioned:
			e.feed(q.whole, in, time, row)
		case s.Inner:
			e.key = append(e.key[:0], key...)
			e.feed(q.runFor(e.key), in, time, row)
		case in.Keys == nil:
			for _, r := range q.oldest {
				e.feed(r, in, time, row)
			}
		default:
			e.feedKeys(in, time, row)
		}
	}
}

func (e *Engine) feedKeys(in *reader, time int64, row plan.Row) {
	f := &e.frame
	for _, k := range in.Keys {
		if f.Row, f.Time = row, time; !k.When.Holds(f) {
			continue
		}
		if v := k.Value(f); !v.IsNull() {
			e.key = appendKey(e.key[:0], v)
			e.feed(in.query.runFor(e.key), in, time, row)
		}
	}
}

func (e *Engine) feed(r *run, in *reader, time int64, row plan.Row) {
	if e.err != nil {
		return
	}
	rows, values := len(e.rows), len(e.values)
	if in.Port != plan.NoPort {
		e.frame.Row, e.frame.Time = row, time
		r.source.accept(in.Port, time, row)
	}
	e.settle(r, rows, values)
}

// settle passes on, depth first, the rows that a run has stacked above the
// given marks. The run has finished its work, so they may lead back to it.
func (e *Engine) settle(r *run, rows, values int) {
	q, key := r.query, r.key
	if q.Partitioned || r.bytes != r.charged {
		r.account()
	}
	e.depth++
	for i, end := rows, len(e.rows); i < end && e.err == nil; i++ {
		if e.budget--; e.depth == 1 {
			e.budget = maxDerived
		}
		if e.depth > maxDepth || e.budget < 0 {
			e.err = fmt.Errorf("%w: one event went through %s again and again", ErrRunaway, q.Name)
			break
		}
		e.pass(q, key, e.rows[i].time, e.rows[i].values)
	}
	e.depth--
	e.rows, e.values = e.rows[:rows], e.values[:values]
}

func (e *Engine) pass(q *query, key string, time int64, row plan.Row) {
	e.frame.Row, e.frame.Time = row, time
	if q.Into == nil {
		e.tables[q.Change.Table.Index].change(q.Change, row)
		return
	}
	s := &e.streams[q.Into.Index]
	if e.options.Trace != nil {
		e.options.Trace(Trace{Query: q.Name, Matched: true, Row: s.row(time, row)})
	}
	if e.options.Log != nil {
		for _, line := range q.Log {
			e.options.Log(line(&e.frame).Text())
		}
	}
	if s.output {
		if e.stats.Rows++; e.options.Emit != nil {
			e.options.Emit(s.row(time, row))
		}
	}
	e.route(s, time, row, key)
}

// traceCapture reports that the run has kept an event from a port.
func (r *run) traceCapture(port int, time int64, row plan.Row) {
	e := r.engine
	if e.options.Trace == nil {
		return
	}
	i := slices.IndexFunc(r.query.Inputs, func(in plan.Input) bool { return in.Port == port })
	e.options.Trace(Trace{Query: r.query.Name, Row: e.streams[r.query.Inputs[i].Stream.Index].row(time, row)})
}

// newRow returns room for n values on the stack. What it holds is arbitrary.
func (e *Engine) newRow(n int) plan.Row {
	at := len(e.values)
	e.values = slices.Grow(e.values, n)[:at+n]
	return e.values[at : at+n : at+n]
}

func (e *Engine) nextSerial() uint64 {
	e.serial++
	return e.serial
}
