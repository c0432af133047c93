package cep

import (
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// An automaton moves tokens between states. An event moves at most one token
// out of each state: of those that it can, the one that has waited longest.
type automaton struct {
	*plan.Automaton
	run    *run
	tokens chain[*token]     // in the order of their last moves
	edges  [][]index[*token] // by state and edge, keyed by the known variables
	blank  *token            // stands for a new token at the start
	moves  []move
}

type token struct {
	automaton *automaton
	state     int
	values    plan.Row
	bound     []bool
	opened    []int64 // by window
	overran   bool
	size      int64

	alarm alarm
	link  link[*token]
	links []link[*token] // by edge
}

type move struct {
	token *token
	edge  *plan.Edge
}

func newAutomaton(r *run, p *plan.Automaton) *automaton {
	m := &automaton{Automaton: p, run: r, edges: make([][]index[*token], len(p.States))}
	for i, s := range p.States {
		m.edges[i] = make([]index[*token], len(s.Edges))
	}
	m.blank = m.newToken()
	return m
}

func (m *automaton) newToken() *token {
	t := &token{automaton: m, values: make(plan.Row, m.Variables), bound: make([]bool, m.Variables), opened: make([]int64, len(m.Windows))}
	t.alarm = alarm{run: m.run, owner: t}
	return t
}

func (m *automaton) accept(port int, time int64, row plan.Row) {
	strict := m.Context == plan.StrictImmediate
	m.choose(port, time, row, !strict || m.tokens.head == nil)
	if len(m.moves) == 0 && m.Context != plan.Chronicle && m.tokens.head != nil {
		for t := range m.tokens.all() {
			t.unfile()
		}
		m.choose(port, time, row, strict)
	}
	if len(m.moves) > 0 {
		m.run.traceCapture(port, time, row)
	}
	for _, chosen := range m.moves {
		m.move(chosen.token, chosen.edge, time, row)
	}
}

// choose picks the moves that an event makes, before any is made.
func (m *automaton) choose(port int, time int64, row plan.Row, mayStart bool) {
	m.moves = m.moves[:0]
	for s := len(m.States) - 1; s >= 0; s-- {
		for i := range m.States[s].Edges {
			edge := &m.States[s].Edges[i]
			if slices.Contains(edge.Ports, port) == edge.Negated {
				continue
			}
			t := m.oldestFor(&m.edges[s][i], edge, time, row)
			if t == nil && s == 0 && mayStart && m.blank.agrees(edge, row) {
				t = m.newToken()
			}
			if t != nil {
				m.moves = append(m.moves, move{t, edge})
				break
			}
		}
	}
}

func (m *automaton) oldestFor(waiting *index[*token], edge *plan.Edge, time int64, row plan.Row) *token {
	e := m.run.engine
	e.key = e.key[:0]
	for _, b := range edge.Known {
		e.key = appendKey(e.key, row[b.Attribute])
	}
	for t := range waiting.find(e.key).all() {
		if t.agrees(edge, row) && (time <= t.deadline(edge) || m.Context == plan.StrictImmediate) {
			return t
		}
	}
	return nil
}

// agrees reports whether an event's values suit the token's, and each other.
func (t *token) agrees(edge *plan.Edge, row plan.Row) bool {
	for i, b := range edge.Binds {
		if t.bound[b.Variable] && !t.values[b.Variable].Equal(row[b.Attribute]) {
			return false
		}
		for _, earlier := range edge.Binds[:i] {
			if earlier.Variable == b.Variable && !row[earlier.Attribute].Equal(row[b.Attribute]) {
				return false
			}
		}
	}
	return true
}

// deadline returns the last time at which the token can take an edge.
func (t *token) deadline(edge *plan.Edge) int64 {
	last := int64(math.MaxInt64)
	for _, w := range edge.Within {
		last = min(last, t.opened[w]+t.automaton.Windows[w])
	}
	return last
}

func (m *automaton) move(t *token, edge *plan.Edge, time int64, row plan.Row) {
	t.unfile()
	t.state, t.overran = edge.To, t.overran || time > t.deadline(edge)
	for _, b := range edge.Binds {
		t.values[b.Variable], t.bound[b.Variable] = row[b.Attribute], true
	}
	for _, w := range edge.Opens {
		t.opened[w] = time
	}
	edges := m.States[t.state].Edges
	switch {
	case len(edges) == 0 && !t.overran:
		m.run.selectRow(time, t.values)
	case len(edges) == 0, t.state == 0 && !slices.Contains(t.bound, true):
	default:
		t.size = attemptSize + rowSize(t.values)
		m.run.bytes += t.size
		m.file(t)
		last := int64(math.MinInt64)
		for i := range edges {
			last = max(last, t.deadline(&edges[i]))
		}
		// The strict context's one token stays, and uses up its events.
		if last != math.MaxInt64 && m.Context != plan.StrictImmediate {
			t.alarm.set(last+1, quiet)
		}
	}
}

func (m *automaton) file(t *token) {
	e, edges := m.run.engine, m.States[t.state].Edges
	m.tokens.append(&t.link, t)
	t.links = slices.Grow(t.links, len(edges))[:len(edges)]
	for i := range edges {
		e.key = e.key[:0]
		for _, b := range edges[i].Known {
			e.key = appendKey(e.key, t.values[b.Variable])
		}
		m.edges[t.state][i].add(e.key, &t.links[i], t)
	}
}

func (t *token) unfile() {
	for i := range t.links {
		t.links[i].remove()
	}
	t.link.remove()
	t.alarm.stop()
	t.automaton.run.bytes -= t.size
	t.links, t.size = t.links[:0], 0
}

func (t *token) ring() { t.unfile() }

func (m *automaton) code(c *coder) {
	codeChain(c, &m.tokens, func(t *token) {
		codeInts(c, &t.state)
		codeInts(c, &t.size)
		c.row(&t.values)
		codeSlice(c, &t.bound, func(b *bool) { c.flags(b) })
		codeSlice(c, &t.opened, func(at *int64) { codeInts(c, at) })
		if c.flags(&t.overran); c.loading {
			t.automaton, t.alarm = m, alarm{run: m.run, owner: t}
			m.file(t)
		}
		t.alarm.code(c)
	})
}

// selectRow gives the selector a step of one event, which never leaves.
func (r *run) selectRow(time int64, row plan.Row) {
	r.engine.frame.Row, r.engine.frame.Time = row, time
	r.selector.add(nil)
	r.selector.endStep()
}
