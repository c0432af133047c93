package worker

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tuplegrid/tuplegrid/space"
)

// Subscription returns what must be subscribed for the worker of a step that
// awaits. Its queue gets a hint whenever a pair may have become possible.
func (s *Spec) Subscription() space.SubscribeOp {
	return space.SubscribeOp{
		Name: s.Await.Queue, Templates: []space.Template{s.Take, space.Match(s.Await.Type)},
		On: space.Arrivals | space.Returned, Existing: true,
	}
}

// sameAs is the condition that By has a value. A whole number equals its
// digits, since a type that is not declared may hold either.
func (a *Await) sameAs(v space.Value) space.Cond {
	if n, err := strconv.ParseInt(v.Text(), 10, 64); v.Kind() == space.KindString && err == nil && strconv.FormatInt(n, 10) == v.Text() {
		v = space.Int(n)
	}
	if v.Kind() == space.KindInt {
		return space.In(a.By, v, space.String(v.String()))
	}
	return space.Eq(a.By, v)
}

// A joiner is the feed of a step that awaits. Entries wait in the space,
// unclaimed and at no cost. Each hint makes the joiner claim at most one pair,
// both or neither; if those claims end badly, their return is a new hint.
type joiner struct {
	worker *Worker
	spec   *Spec
}

// A lead is a hint, with the templates of the entries that it may pair.
type lead struct {
	hint           space.Claim
	waiting, other []space.Template // other is nil for an entry that lacks By
	value          string
}

func (j *joiner) next(ctx context.Context, s space.Space, done *outcomes, size int) ([]Job, error) {
	reply, err := j.worker.commit(ctx, s, done, space.Forever, space.ClaimOp{Search: space.Find(space.Template{Queue: j.spec.Await.Queue}, size), Lease: j.worker.Lease})
	if err != nil || len(reply.Last().Entries) == 0 {
		return nil, err
	}
	// Once the hints are claimed, stopping halfway would leave them to lapse.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), space.DefaultLease)
	defer cancel()
	leads, spent, err := j.sift(ctx, s, reply.Last().Entries)
	if err != nil {
		return nil, err
	}
	return j.claimPairs(ctx, s, leads, spent)
}

func (j *joiner) leadOf(hint *space.Entry) lead {
	waiting, value := j.spec.Take, hint.Fields.Get(j.spec.Await.By)
	if value.IsNull() {
		waiting.ID = hint.Change.Source
		return lead{hint: hint.Claim(), waiting: []space.Template{waiting}, value: "#" + waiting.ID.String()}
	}
	same := j.spec.Await.sameAs(value)
	waiting.Where = append(slices.Clip(waiting.Where), same)
	return lead{hint.Claim(), []space.Template{waiting}, []space.Template{space.Match(j.spec.Await.Type, same)}, same.String()}
}

// sift returns the leads whose pairs are there, and the operations that drop
// the other hints.
func (j *joiner) sift(ctx context.Context, s space.Space, hints []space.Entry) (leads []lead, spent []space.Op, _ error) {
	all := make([]lead, len(hints))
	counts := make([]space.Op, 0, 2*len(hints))
	for i := range hints {
		all[i] = j.leadOf(&hints[i])
		other := all[i].other
		if other == nil {
			other = all[i].waiting
		}
		counts = append(counts, space.CountOp{Templates: all[i].waiting}, space.CountOp{Templates: other})
	}
	reply, err := space.Do(ctx, s, counts...)
	if err != nil {
		return nil, nil, err
	}
	paired := map[string]int64{}
	for i, l := range all {
		if paired[l.value] < min(reply.Results[2*i].Count, reply.Results[2*i+1].Count) {
			paired[l.value]++
			leads = append(leads, l)
		} else {
			spent = append(spent, space.CompleteOp{Claim: l.hint})
		}
	}
	return leads, spent, nil
}

func (j *joiner) claimPairs(ctx context.Context, s space.Space, leads []lead, spent []space.Op) ([]Job, error) {
	const opsPerLead = 3
	for {
		ops := make([]space.Op, 0, opsPerLead*len(leads)+len(spent))
		for _, l := range leads {
			first, second := j.worker.claim(l.waiting, 1), space.Op(space.TickOp{})
			if first.Required = true; l.other != nil {
				second = space.ClaimOp{Search: space.Search{Templates: l.other, Required: true}, Lease: j.worker.Lease}
			}
			ops = append(ops, first, second, space.CompleteOp{Claim: l.hint})
		}
		reply, err := space.Do(ctx, s, append(ops, spent...)...)
		if errors.Is(err, space.ErrNotFound) && space.AsError(err).Op < len(ops) {
			// Another got there first, or a key or the limit is in the way.
			i := space.AsError(err).Op / opsPerLead
			spent = append(spent, space.FailOp{Claim: leads[i].hint, Backoff: pause})
			leads = slices.Delete(leads, i, i+1)
			continue
		} else if errors.Is(err, space.ErrTooLarge) && len(leads) > 1 {
			// The pairs do not fit in one reply.
			for _, l := range leads[len(leads)/2:] {
				spent = append(spent, space.ReleaseOp{Claim: l.hint})
			}
			leads = leads[:len(leads)/2]
			continue
		} else if errors.Is(err, space.ErrClaimLost) {
			return nil, nil // the hints are back in the queue
		} else if err != nil {
			return nil, err
		}
		jobs := make([]Job, len(leads))
		for i, l := range leads {
			if jobs[i].Entry, jobs[i].claimed = &reply.Results[opsPerLead*i].Entries[0], reply.Clock; l.other != nil {
				jobs[i].Awaited = &reply.Results[opsPerLead*i+1].Entries[0]
			}
		}
		return jobs, nil
	}
}
