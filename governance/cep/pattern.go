package cep

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// A pattern keeps attempts at a match. Each is indexed under every leg that it
// waits for, by the values that the leg's event must have.
type pattern struct {
	*plan.Pattern
	run      *run
	attempts chain[*attempt]
	waiting  []index[*attempt] // by slot
	// blank is the attempt that has yet to begin. One is enough.
	blank *attempt

	// The event at hand.
	fits       uint64 // the slots whose legs accept it
	time       int64
	row, kept  plan.Row
	candidates []*attempt
}

type attempt struct {
	pattern  *pattern
	captures [][]plan.Row
	// It waits at step. The counted steps from open on can still collect, and
	// the runs that end before step forked have been started again.
	step, open, forked int
	met, failed        [2]bool // by leg of step
	serial             uint64  // of its reaching step
	since              int64   // when that was
	begun              bool
	start              int64 // the time of its first event
	size               int64

	alarm alarm
	link  link[*attempt]
	links []link[*attempt]
}

func newPattern(r *run, p *plan.Pattern) *pattern {
	return &pattern{Pattern: p, run: r, waiting: make([]index[*attempt], len(p.Legs))}
}

// start opens the first attempt, which does not count as state.
func (p *pattern) start() {
	p.run.bytes -= attemptSize
	p.spawn(nil, 0)
}

// spawn starts an attempt at a step, with what parent captured before it.
func (p *pattern) spawn(parent *attempt, step int) *attempt {
	if step == 0 && p.blank != nil {
		return nil
	}
	a := &attempt{captures: make([][]plan.Row, len(p.Legs)), open: step, forked: step, size: attemptSize}
	for slot := range p.Steps[step].Legs[0].Slot {
		a.captures[slot] = slices.Clip(parent.captures[slot])
		for _, row := range a.captures[slot] {
			a.begun, a.start, a.size = true, parent.start, a.size+rowSize(row)
		}
	}
	if p.adopt(a); step == 0 {
		p.blank = a
	}
	p.run.bytes += a.size
	p.moveTo(a, step, p.run.engine.frame.Now)
	return a
}

func (p *pattern) adopt(a *attempt) {
	a.pattern, a.alarm = p, alarm{run: p.run, owner: a}
	p.attempts.append(&a.link, a)
}

func (p *pattern) accept(port int, time int64, row plan.Row) {
	e := p.run.engine
	p.fits, p.time, p.row, p.kept = 0, time, row, nil
	found := p.candidates[:0]
	for slot, leg := range p.Legs {
		if leg.Port != port || !leg.Accepts.Holds(&e.frame) {
			continue
		}
		if p.fits |= 1 << slot; !p.Strict {
			for a := range p.waiting[slot].find(e.keyOf(leg.Probe)).all() {
				found = append(found, a)
			}
		}
	}
	if p.Strict {
		found = slices.AppendSeq(found, p.attempts.all())
	}
	if len(found) > 1 {
		slices.SortFunc(found, furthestFirst)
		found = slices.Compact(found)
	}
	if p.Strict {
		p.offerInSequence(found)
	} else {
		for _, a := range found {
			p.offer(a)
		}
	}
	if p.kept != nil {
		p.run.traceCapture(port, time, row)
	}
	clear(found)
	p.candidates, p.row, p.kept = found, nil, nil
}

func furthestFirst(a, b *attempt) int {
	return cmp.Or(cmp.Compare(b.step, a.step), cmp.Compare(a.serial, b.serial))
}

// offer reports whether the event at hand has any effect on an attempt. The
// step that it waits at comes before those that still collect.
func (p *pattern) offer(a *attempt) bool {
	step, took := &p.Steps[a.step], false
	for i, leg := range step.Legs {
		if a.met[i] || a.failed[i] || !p.matches(a, leg) {
			continue
		}
		if took = true; leg.Absent {
			a.failed[i] = true
			continue
		}
		p.capture(a, a.step, leg)
		if a.met[i] = len(a.captures[leg.Slot]) >= step.Min; step.Or {
			break
		}
	}
	if took {
		p.resolve(a, p.time)
		return true
	}
	for s := a.step - 1; s >= a.open; s-- {
		if leg := p.Steps[s].Legs[0]; p.collects(a, s) && p.matches(a, leg) {
			p.capture(a, s, leg)
			p.fork(a, s+1)
			p.file(a)
			return true
		}
	}
	return false
}

// collects reports whether a step that an attempt has passed has room.
func (p *pattern) collects(a *attempt, s int) bool {
	step := &p.Steps[s]
	return step.Min < step.Max && len(a.captures[step.Legs[0].Slot]) < step.Max
}

func (p *pattern) matches(a *attempt, leg *plan.Leg) bool {
	f := &p.run.engine.frame
	f.Row, f.Time, f.Captures = p.row, p.time, a.captures
	return p.fits&(1<<leg.Slot) != 0 && leg.Where.Holds(f)
}

func (p *pattern) capture(a *attempt, step int, leg *plan.Leg) {
	if p.kept == nil {
		p.kept = slices.Clone(p.row)
	}
	if !a.begun {
		a.begun, a.start = true, p.time
	}
	size := rowSize(p.kept)
	a.captures[leg.Slot] = append(a.captures[leg.Slot], p.kept)
	a.open, a.size, p.run.bytes = step, a.size+size, p.run.bytes+size
	p.unblank(a)
	p.fork(a, step)
}

func (p *pattern) unblank(a *attempt) {
	if p.blank == a {
		p.blank = nil
	}
}

// fork starts again the runs that end before a step.
func (p *pattern) fork(a *attempt, step int) {
	for _, run := range p.Every {
		if run.Through >= a.forked && run.Through < step {
			p.spawn(a, run.From)
		}
	}
	a.forked = max(a.forked, step)
}

// resolve acts on a change to the legs of an attempt's step.
func (p *pattern) resolve(a *attempt, time int64) {
	step := &p.Steps[a.step]
	met, failed, vetoed := 0, 0, false
	for i, leg := range step.Legs {
		if a.failed[i] {
			failed, vetoed = failed+1, leg.For == 0
		} else if a.met[i] || leg.Absent && leg.For == 0 {
			met++
		}
	}
	switch {
	case met == len(step.Legs) || step.Or && met > 0:
		a.open = a.step
		p.unblank(a)
		p.fork(a, a.step+1)
		p.moveTo(a, a.step+1, time)
	case vetoed && met == 0 && a.step == 0:
		p.file(a) // if it started again now, `every (not A and B)` would pass each B
	case failed == len(step.Legs) || !step.Or && failed > 0:
		p.fail(a, max(a.step-1, 0)) // so B ends `A -> every not B for T`
	default:
		p.file(a)
	}
}

// moveTo takes an attempt to the first step from s on that needs anything, or
// else to its match.
func (p *pattern) moveTo(a *attempt, s int, time int64) {
	for s < len(p.Steps) && p.Steps[s].Min == 0 {
		s++
	}
	e := p.run.engine
	if s < len(p.Steps) {
		a.step, a.since, a.serial, a.met, a.failed = s, time, e.nextSerial(), [2]bool{}, [2]bool{}
		p.file(a)
		return
	}
	p.fork(a, s)
	e.frame.Captures, e.frame.Time = a.captures, time
	p.run.selector.add(nil)
	p.run.selector.endStep()
	p.discard(a)
}

// fail ends an attempt. If it was in a run that begins at or before a given
// step, that starts again, and the new attempt is returned.
func (p *pattern) fail(a *attempt, latest int) (next *attempt) {
	p.unblank(a)
	for _, run := range p.Every {
		if run.Through >= a.forked && run.From <= min(a.step, latest) {
			next = p.spawn(a, run.From)
			break
		}
	}
	if first := p.Steps[0].Legs; a.step == 0 && len(first) == 1 && first[0].Absent && !p.Strict {
		p.spawn(nil, 0) // a leading absence waits for a quiet spell
	}
	p.discard(a)
	return next
}

func (p *pattern) discard(a *attempt) {
	a.unfile()
	a.alarm.stop()
	a.link.remove()
	if p.run.bytes -= a.size; p.attempts.head == nil {
		p.run.bytes += 2 * attemptSize // that it is over must be remembered
	}
}

// file indexes an attempt anew, and sets its alarm.
func (p *pattern) file(a *attempt) {
	p.index(a)
	due, volume := int64(math.MaxInt64), quiet
	if a.begun && p.Within >= 0 {
		due = a.start + p.Within + 1
	}
	for i, leg := range p.Steps[a.step].Legs {
		if leg.For > 0 && !a.met[i] && !a.failed[i] {
			due, volume = min(due, a.since+leg.For), loud
		}
	}
	if p.Steps[0].Legs[0].Absent {
		volume = loud // timing out starts an absence
	}
	if due == math.MaxInt64 {
		a.alarm.stop()
	} else {
		a.alarm.set(due, volume)
	}
}

func (p *pattern) index(a *attempt) {
	if p.Strict {
		return
	}
	e := p.run.engine
	a.unfile()
	a.links = slices.Grow(a.links, a.step-a.open+len(p.Steps[a.step].Legs)) // links must not move
	e.frame.Captures = a.captures
	for s := a.open; s <= a.step; s++ {
		for i, leg := range p.Steps[s].Legs {
			if s < a.step && p.collects(a, s) || s == a.step && !a.met[i] && !a.failed[i] {
				a.links = a.links[:len(a.links)+1]
				p.waiting[leg.Slot].add(e.keyOf(leg.Key), &a.links[len(a.links)-1], a)
			}
		}
	}
}

func (a *attempt) unfile() {
	for i := range a.links {
		a.links[i].remove()
	}
	a.links = a.links[:0]
}

func (a *attempt) ring() {
	p, due := a.pattern, a.alarm.due
	if a.begun && p.Within >= 0 && due > a.start+p.Within {
		p.fail(a, 0)
		return
	}
	for i, leg := range p.Steps[a.step].Legs {
		if leg.For > 0 && !a.failed[i] && a.since+leg.For <= due {
			a.met[i] = true
		}
	}
	p.resolve(a, due)
}

func (p *pattern) code(c *coder) {
	codeChain(c, &p.attempts, func(a *attempt) {
		blank := a == p.blank
		codeSlice(c, &a.captures, func(rows *[]plan.Row) { codeSlice(c, rows, c.row) })
		codeInts(c, &a.step, &a.open, &a.forked)
		codeInts(c, &a.since, &a.start, &a.size)
		codeInts(c, &a.serial)
		if c.flags(&blank, &a.begun, &a.met[0], &a.met[1], &a.failed[0], &a.failed[1]); c.loading {
			p.adopt(a)
			if p.index(a); blank {
				p.blank = a
			}
		}
		a.alarm.code(c)
	})
}
