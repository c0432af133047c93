package cep

import (
	"cmp"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// A join pairs each event that enters one side with those that the other holds.
// A pair counts until an event of it that can trigger leaves its window.
type join struct {
	run   *run
	sides [2]side
	row   plan.Row // the pair at hand
}

type side struct {
	*plan.Side
	join   *join
	other  *side
	window window // nil for a table
	held   index[*item]
	loaded []*item // while the state is restored
}

// A membership is what a join knows about an item that has entered a side.
type membership struct {
	serial uint64
	link   link[*item]
	// pairs may include some that no longer count.
	pairs []*item
}

func newJoin(r *run, p *plan.Join) *join {
	j := &join{run: r, row: make(plan.Row, p.Sides[0].Width+p.Sides[1].Width)}
	for i := range j.sides {
		s := &j.sides[i]
		if s.Side, s.join, s.other = &p.Sides[i], j, &j.sides[1-i]; s.Window != nil {
			s.window = newWindow(r, s.Window, s, true)
		}
	}
	return j
}

func (j *join) accept(port int, time int64, row plan.Row) {
	j.run.traceCapture(port, time, row)
	it := &item{time: time, row: slices.Clone(row), size: itemSize + keySize + rowSize(row)}
	j.run.bytes += it.size
	j.sides[port].window.add(it)
}

// place returns the side's part of the pair at hand.
func (s *side) place() plan.Row { return s.join.row[s.Offset : s.Offset+s.Width] }

func (s *side) hold(it *item) {
	s.held.add(s.join.run.engine.keyOfColumns(it.row, s.Columns), &it.joined.link, it)
}

func (s *side) enter(it *item) {
	e := s.join.run.engine
	f := &e.frame
	if f.Row, f.Time = it.row, it.time; !s.After.Holds(f) {
		return
	}
	it.joined = &membership{serial: e.nextSerial()}
	if s.hold(it); !s.Triggers {
		return
	}
	f.Row = s.join.row
	copy(s.place(), it.row)
	accepts := func(partner plan.Row) bool {
		copy(s.other.place(), partner)
		return s.Partners.Where.Holds(f)
	}
	alone := true
	if t := s.Partners.Table; t != nil {
		for _, r := range e.tables[t.Index].find(&s.Partners, accepts) {
			copy(s.other.place(), r.row)
			s.pair(it, nil)
			alone = false
		}
	} else {
		for partner := range s.other.held.find(e.keyOf(s.Partners.Probe)).all() {
			if accepts(partner.row) {
				s.pair(it, partner)
				alone = false
			}
		}
	}
	if alone && s.Outer {
		clear(s.other.place())
		s.pair(it, nil)
	}
	s.join.run.selector.endStep()
}

// pair counts the pair at hand.
func (s *side) pair(it, partner *item) {
	r := s.join.run
	if r.engine.err != nil {
		return
	} else if !r.selector.Retracts() {
		r.selector.add(nil)
		return
	}
	pair := &item{size: itemSize}
	if r.selector.Expired {
		pair.row = slices.Clone(s.join.row)
		pair.size += rowSize(pair.row)
	}
	r.bytes += pair.size
	r.selector.add(pair)
	if it.joined.remember(pair); partner != nil && s.other.Triggers {
		partner.joined.remember(pair)
	}
}

func (m *membership) remember(pair *item) {
	if len(m.pairs) == cap(m.pairs) {
		m.pairs = slices.DeleteFunc(m.pairs, func(p *item) bool { return !p.counted })
		m.pairs = slices.Grow(m.pairs, len(m.pairs)) // so that sweeps stay rare
	}
	m.pairs = append(m.pairs, pair)
}

func (s *side) leave(it *item) {
	r := s.join.run
	if r.bytes -= it.size; it.joined == nil {
		return
	}
	it.joined.link.remove()
	for _, pair := range it.joined.pairs {
		if pair.counted {
			r.bytes -= pair.size
			r.selector.remove(pair)
		}
	}
	r.selector.endStep()
}

// endStep has nothing to do, because each event of a join is a step.
func (s *side) endStep() {}

func (s *side) codeItem(c *coder, it *item) {
	selector := &s.join.run.selector
	selector.codeItem(c, it)
	entered := it.joined != nil
	if c.flags(&entered); !entered {
		return
	} else if c.loading {
		it.joined = &membership{}
	}
	codeInts(c, &it.joined.serial)
	codeSlice(c, &it.joined.pairs, func(pair **item) {
		c.shared(pair, func() { selector.codeItem(c, *pair) })
	})
	if c.loading {
		s.loaded = append(s.loaded, it)
	}
}

func (j *join) code(c *coder) {
	for i := range j.sides {
		s := &j.sides[i]
		if s.window != nil {
			s.window.code(c)
		}
		// Sessions are not saved in the order in which their items entered.
		slices.SortFunc(s.loaded, func(a, b *item) int { return cmp.Compare(a.joined.serial, b.joined.serial) })
		for _, it := range s.loaded {
			s.hold(it)
		}
		s.loaded = nil
	}
}
