package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// offerInSequence gives the event at hand to a sequence's attempts.
func (p *pattern) offerInSequence(attempts []*attempt) {
	var served uint64 // the steps at which an attempt has taken it
	for _, a := range attempts {
		switch step := uint64(1) << a.step; {
		case a == p.blank && a.step > 0 && served&step != 0:
			// Having skipped its optional steps, it waits behind that attempt.
		case p.offer(a):
			served |= step
		default:
			p.interrupt(a)
		}
	}
	p.thin()
}

// interrupt ends an attempt at a sequence, which the event at hand does not fit.
func (p *pattern) interrupt(a *attempt) {
	awaitsEvent := slices.ContainsFunc(p.Steps[a.step].Legs, func(leg *plan.Leg) bool { return !leg.Absent })
	if !awaitsEvent || a == p.blank && slices.ContainsFunc(p.Every, func(r plan.Run) bool { return r.From == 0 }) {
		return
	}
	if next := p.fail(a, 0); next != nil {
		p.offer(next)
	}
}

// thin leaves each step of a sequence to the oldest attempt that waits for it,
// and an absence to the newest.
func (p *pattern) thin() {
	var taken uint64
	for a := range p.attempts.all() {
		if a == p.blank {
			continue
		} else if taken&(1<<a.step) != 0 {
			if !p.Steps[a.step].Legs[0].Absent {
				p.discard(a)
				continue
			}
			p.discard(p.oldestAt(a.step))
		}
		taken |= 1 << a.step
		for s := a.open; s < a.step; s++ {
			if p.collects(a, s) {
				taken |= 1 << s
			}
		}
	}
}

// oldestAt returns the first attempt that has begun to wait at a step. There
// must be one.
func (p *pattern) oldestAt(step int) *attempt {
	l := p.attempts.head
	for l.member.step != step || l.member == p.blank {
		l = l.next
	}
	return l.member
}
