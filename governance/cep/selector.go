package cep

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// A selector keeps a run's aggregates, and makes its rows. With groups or
// aggregates a step gives one row for each group, else one for each event.
type selector struct {
	*plan.Selection
	run     *run
	grouped bool
	// forgetful selectors drop a group when its last event leaves.
	forgetful bool
	groups    map[string]*group
	touched   []*group // in this step
	made      int      // rows, in this step
	limiter   *limiter
}

type group struct {
	key          string
	members      int64
	accumulators []accumulator
	// During a step, touched is set, and row is 1 + the place of its result.
	touched bool
	row     int
}

func (s *selector) init(r *run) {
	s.Selection, s.run = &r.query.Select, r
	s.grouped = len(s.GroupBy)+len(s.Aggregates) > 0
	s.forgetful = !slices.ContainsFunc(s.Aggregates, func(a plan.Aggregate) bool { return a.Forever })
	if r.query.Rate.Keep != plan.Unlimited {
		s.limiter = newLimiter(r)
	}
}

// add counts the event in the frame. If it will be removed, it is an item.
func (s *selector) add(it *item) {
	var g *group
	if s.grouped {
		g = s.groupOf(s.run.engine.keyOf(s.GroupBy))
		if it != nil || len(s.Aggregates) > 0 {
			g.members++
		}
		s.accumulate(g, it)
	}
	if it != nil {
		it.counted, it.group = true, g
	}
	if s.Current {
		s.project(g, false)
	}
}

func (s *selector) accumulate(g *group, it *item) {
	for i := range s.Aggregates {
		var v space.Value
		if argument := s.Aggregates[i].Argument; argument != nil {
			if v = argument(&s.run.engine.frame); it != nil {
				if it.args == nil {
					it.args = make(plan.Row, len(s.Aggregates))
				}
				it.args[i] = v
			}
		}
		s.run.bytes += g.accumulators[i].update(v, 1)
	}
	if it != nil {
		s.run.bytes += rowSize(it.args)
	}
}

// remove takes out an item, if it was counted.
func (s *selector) remove(it *item) {
	if !it.counted {
		return
	}
	g := it.group
	if g != nil {
		s.touch(g)
		g.members--
		for i, a := range g.accumulators {
			var v space.Value
			if it.args != nil {
				v = it.args[i]
			}
			s.run.bytes += a.update(v, -1)
		}
		s.run.bytes -= rowSize(it.args)
	}
	if s.Expired {
		f := &s.run.engine.frame
		f.Row, f.Time = it.row, f.Now
		s.project(g, g == nil || g.members == 0)
	}
	it.counted, it.group, it.args = false, nil, nil
}

func (s *selector) groupOf(key []byte) *group {
	g := s.groups[string(key)]
	if g == nil {
		g = s.newGroup(string(key))
		put(&s.groups, g.key, g)
		s.run.bytes += g.size()
	}
	s.touch(g)
	return g
}

func (s *selector) newGroup(key string) *group {
	g := &group{key: key, accumulators: make([]accumulator, len(s.Aggregates))}
	for i := range s.Aggregates {
		g.accumulators[i] = newAccumulator(&s.Aggregates[i])
	}
	return g
}

func (g *group) size() int64 { return int64(keySize*(1+len(g.accumulators)) + len(g.key)) }

func (s *selector) touch(g *group) {
	if !g.touched {
		g.touched, s.touched = true, append(s.touched, g)
	}
}

// project makes the row for the event in the frame, in place of any that its
// group has from this step.
func (s *selector) project(g *group, gone bool) {
	e := s.run.engine
	f := &e.frame
	at := len(e.rows)
	if g != nil && g.row != 0 {
		at = g.row - 1
	} else if at >= maxStepRows {
		e.err = cmp.Or(e.err, fmt.Errorf("%w: %s made over %d rows at once", ErrStateFull, s.run.query.Name, maxStepRows))
		return
	} else {
		e.rows = append(e.rows, result{values: e.newRow(len(s.Columns))})
		s.made++
	}
	r := &e.rows[at]
	if g != nil {
		g.row, r.group = at+1, g.key
		f.Aggregates = f.Aggregates[:0]
		for _, a := range g.accumulators {
			f.Aggregates = append(f.Aggregates, a.result())
		}
	}
	for i, column := range s.Columns {
		r.values[i] = column(f)
	}
	f.Selected = r.values
	r.time, r.gone, r.rejected = f.Time, gone, !s.Having.Holds(f)
}

// endStep leaves the step's rows, as they are to go out, on the engine's stack.
func (s *selector) endStep() {
	for i, g := range s.touched {
		if g.touched, g.row, s.touched[i] = false, 0, nil; g.members == 0 && s.forgetful {
			drop(&s.groups, g.key)
			s.run.bytes -= g.size()
		}
	}
	if s.touched = s.touched[:0]; s.made == 0 {
		return
	}
	e := s.run.engine
	first := len(e.rows) - s.made
	rows := e.rows[first:]
	s.made = 0
	if s.Having != nil && (s.limiter == nil || s.limiter.Keep != plan.KeepLatest) {
		rows = slices.DeleteFunc(rows, func(r result) bool { return r.rejected })
	}
	if len(s.OrderBy) > 0 {
		slices.SortStableFunc(rows, s.compare)
	}
	if s.Offset > 0 {
		rows = slices.Delete(rows, 0, min(s.Offset, len(rows)))
	}
	if s.Limit != 0 {
		rows = rows[:min(max(s.Limit, 0), len(rows))]
	}
	if e.rows = e.rows[:first+len(rows)]; s.limiter != nil {
		s.limiter.limit(first)
	}
}

// compare puts nulls last, in either direction.
func (s *selector) compare(a, b result) int {
	for _, by := range s.OrderBy {
		x, y := a.values[by.Column], b.values[by.Column]
		order, _ := x.Compare(y)
		switch {
		case x.IsNull() && !y.IsNull():
			return 1
		case y.IsNull() && !x.IsNull():
			return -1
		case order != 0 && by.Descending:
			return -order
		case order != 0:
			return order
		}
	}
	return 0
}

// code must come before that of any item.
func (s *selector) code(c *coder) {
	codeMap(c, &s.groups, func(key string, g **group) {
		if c.loading {
			*g = s.newGroup(key)
		}
		codeInts(c, &(*g).members)
		for _, a := range (*g).accumulators {
			a.code(c)
		}
	})
	if s.limiter != nil {
		s.limiter.code(c)
	}
}

func (s *selector) codeItem(c *coder, it *item) {
	codeInts(c, &it.time, &it.due, &it.size)
	c.row(&it.row)
	if c.flags(&it.counted); !it.counted || !s.grouped {
		return
	}
	var key string
	if !c.loading {
		key = it.group.key
	}
	if c.text(&key); c.loading {
		it.group = s.groups[key]
	}
	c.row(&it.args)
}
