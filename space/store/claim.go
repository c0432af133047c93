package store

import (
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

func (s *Store) claim(c *call, op *space.ClaimOp, result *space.Result) error {
	if op.Limit > 0 {
		free := op.Limit - s.heldBy(op.Worker)
		if op.Max = min(op.Max, free); free <= 0 {
			return s.nothingFound(c, &op.Search, query{templates: op.Templates, access: space.TakeAccess})
		}
	}
	found, err := s.search(c, &op.Search, query{access: space.TakeAccess, status: space.Ready, exclusive: true}, result)
	if len(found) == 0 {
		return err
	}
	if i := slices.IndexFunc(found, func(r *record) bool { return r.suspect }); i >= 0 {
		found, result.More = found[:max(i, 1)], true
	}
	h := s.newHold(hold{
		worker: op.Worker, lease: op.Lease, attempts: int32(min(op.Attempts, math.MaxInt32)),
		batch: len(found) > 1, members: make([]space.ID, 0, len(found)),
	})
	result.Entries = make([]space.Entry, len(found))
	for i, r := range found {
		if err := checkHoldable(r); err != nil {
			return err
		}
		claimed := r.with(space.Claimed, h)
		claimed.attempt++
		s.replace(r, claimed)
		s.fill(&result.Entries[i], claimed)
		result.Entries[i].Fence = h.id
	}
	return nil
}

func (s *Store) heldBy(worker string) (n int) {
	for _, h := range s.holds {
		if h.worker == worker {
			n += h.live
		}
	}
	return n
}

// claimed returns the record of a claim that is still good.
func (s *Store) claimed(c *call, claim space.Claim) (*record, error) {
	r := s.record(claim.ID)
	if !r.is(space.Claimed) || r.hold.id != claim.Fence || r.hold.isTxn {
		return nil, space.ErrClaimLost.Errorf("the claim on entry %s is lost: it lapsed or was settled, or the entry was cancelled or expired", claim.ID)
	}
	return r, s.permitOn(&c.authority, space.TakeAccess, r)
}

func (s *Store) complete(c *call, op space.CompleteOp) error {
	r, err := s.claimed(c, op.Claim)
	if err == nil {
		s.remove(r, space.Taken)
	}
	return err
}

func (s *Store) advance(c *call, op space.AdvanceOp, result *space.Result) error {
	r, err := s.claimed(c, op.Claim)
	if err != nil {
		return err
	} else if err := s.permitOn(&c.authority, space.WriteAccess, r); err != nil {
		return err
	}
	next := r.with(space.Ready, nil)
	next.fields, next.trail, next.attempt, next.suspect = r.fields.Merge(op.Set), s.noted(r, ""), 0, false
	if r.typ.platform && c.grants != nil { // the platform acts with the rights of such an entry's writer
		next.writer = c.writer
	}
	return s.storeVersion(c, r, next, result)
}

// noted returns the trail of a claimed record, with the outcome of its attempt.
func (s *Store) noted(r *record, failure string) *note {
	return r.trail.then(space.Step{Time: s.wallTime(), Worker: r.hold.worker, Attempt: int(r.attempt), Error: failure})
}

func (s *Store) fail(c *call, op space.FailOp) error {
	r, err := s.claimed(c, op.Claim)
	if err == nil {
		s.failAttempt(r, op, false)
	}
	return err
}

func (s *Store) failAttempt(r *record, op space.FailOp, lapsed bool) {
	if op.Error == "" {
		op.Error = "failed"
	}
	next := r.with(space.Ready, nil)
	next.trail, next.suspect = s.noted(r, op.Error), lapsed
	// When a batch lapses, one entry may be at fault: none dies until it has
	// failed alone.
	blameless := lapsed && r.hold.batch
	switch {
	case op.Permanent || r.hold.attempts > 0 && r.attempt >= r.hold.attempts && !blameless:
		next.status = space.Dead
		s.replace(r, next)
		s.announce(space.Died, nil, next)
	case op.Backoff > 0:
		next.status = space.BackingOff
		next.edit().readyAt = s.now.Clock.Add(op.Backoff)
		s.replace(r, next)
	default:
		s.giveBack(r, next)
	}
}

// lapse ends a claim whose lease has run out.
func (s *Store) lapse(h *hold) {
	for r := range s.members(h) {
		s.failAttempt(r, space.FailOp{Error: "the claim lapsed: its worker stopped or lost touch"}, true)
	}
}

func (s *Store) release(c *call, op space.ReleaseOp) error {
	r, err := s.claimed(c, op.Claim)
	if err == nil {
		s.unclaim(r)
	}
	return err
}

func (s *Store) unclaim(r *record) {
	next := r.with(space.Ready, nil)
	next.attempt--
	s.giveBack(r, next)
}

func (s *Store) renew(c *call, op space.RenewOp) error {
	r, err := s.claimed(c, op.Claim)
	if err == nil {
		s.prolong(r.hold, op.Lease)
	}
	return err
}
