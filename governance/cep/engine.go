package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Engine runs a Program. It is not safe for concurrent use.
type Engine struct {
	program *Program
	now     int64
	windows []window // one for each query
}

// A window holds the events that count for a query, oldest first.
type window struct {
	held   []heldEvent
	groups map[string]*group
}

type heldEvent struct {
	Event
	group *group
}

type group struct {
	key    string
	size   int
	values [][]space.Value // by aggregate
}

// New returns an engine with no state.
func New(p *Program) *Engine {
	e := &Engine{program: p, windows: make([]window, len(p.Queries))}
	for i := range e.windows {
		e.windows[i].groups = map[string]*group{}
	}
	return e
}

// Advance moves the clock, which never goes back, and emits what falls due.
func (e *Engine) Advance(to int64, _ func(Event)) {
	e.now = max(e.now, to)
	for i, q := range e.program.Queries {
		for w := &e.windows[i]; q.Window > 0 && len(w.held) > 0 && w.held[0].Time+q.Window <= e.now; {
			w.dropOldest()
		}
	}
}

// NextTimer returns when Advance will next have something to do.
func (e *Engine) NextTimer() (at int64, ok bool) {
	for i, q := range e.program.Queries {
		if held := e.windows[i].held; q.Window > 0 && len(held) > 0 && (!ok || held[0].Time+q.Window < at) {
			at, ok = held[0].Time+q.Window, true
		}
	}
	return at, ok
}

// Push advances the clock to an event, then runs the queries on it, depth
// first, and emits their output.
func (e *Engine) Push(event Event, emit func(Event)) {
	e.Advance(event.Time, emit)
	for i := range e.program.Queries {
		q := &e.program.Queries[i]
		if q.From != event.Type || slices.ContainsFunc(q.Filters, func(f Expr) bool { return !f(event.Fields, nil).Bool() }) {
			continue
		}
		aggregates := e.windows[i].add(q, Event{event.Type, e.now, event.Fields})
		columns := make([]space.Field, len(q.Select))
		for j, c := range q.Select {
			columns[j] = space.F(c.Name, c.Value(event.Fields, aggregates))
		}
		row := Event{q.Into, event.Time, space.NewFields(columns...)}
		if q.Having != nil && !q.Having(row.Fields, aggregates).Bool() {
			continue
		} else if slices.Contains(e.program.Outputs, row.Type) {
			emit(row)
		}
		e.Push(row, emit)
	}
}

// add puts an event in its group, and returns the group's aggregates.
func (w *window) add(q *Query, event Event) []space.Value {
	if len(q.Aggregates) == 0 {
		return nil
	}
	var key []byte
	for _, by := range q.GroupBy {
		key = by(event.Fields, nil).AppendEncoded(key)
	}
	g := w.groups[string(key)]
	if g == nil {
		g = &group{key: string(key), values: make([][]space.Value, len(q.Aggregates))}
		w.groups[g.key] = g
	}
	g.size++
	w.held = append(w.held, heldEvent{event, g})
	results := make([]space.Value, len(q.Aggregates))
	for i, a := range q.Aggregates {
		g.values[i] = append(g.values[i], a.Argument(event.Fields, nil))
		results[i] = a.Of(g.values[i])
	}
	return results
}

func (w *window) dropOldest() {
	g := w.held[0].group
	w.held = w.held[1:]
	for i := range g.values {
		g.values[i] = g.values[i][1:]
	}
	if g.size--; g.size == 0 {
		delete(w.groups, g.key)
	}
}

type saved struct {
	Now     int64
	Windows map[string][]Event
}

// Save returns the engine's state.
func (e *Engine) Save() ([]byte, error) {
	state := saved{Now: e.now, Windows: map[string][]Event{}}
	for i, q := range e.program.Queries {
		for _, held := range e.windows[i].held {
			state.Windows[q.ID] = append(state.Windows[q.ID], held.Event)
		}
	}
	fields, err := space.Marshal(state)
	return []byte(fields.Encoded()), err
}

// Restore returns an engine with the saved state of those queries that p still
// has. With no data it is New.
func Restore(p *Program, data []byte) (*Engine, error) {
	e := New(p)
	if len(data) == 0 {
		return e, nil
	}
	var state saved
	fields, err := space.DecodeFields(string(data))
	if err == nil {
		err = fields.Decode(&state)
	}
	e.now = state.Now
	for i := range p.Queries {
		for _, event := range state.Windows[p.Queries[i].ID] {
			e.windows[i].add(&p.Queries[i], event)
		}
	}
	return e, err
}
