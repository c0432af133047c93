package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// maxHorizon bounds how far ahead a sweeper plans, and so its memory.
	maxHorizon = time.Hour
	// minDoze lets deadlines that are close together share a command.
	minDoze = 20 * time.Millisecond
	// noEntry is an id that the space never reaches.
	noEntry space.ID = 1<<48 - 1
)

// A sweeper is the feed of the entries that have waited too long. It stores no
// timers: whatever arrives after a scan is due no sooner than Expiry.After
// later, so one scan finds every deadline up to that horizon.
type sweeper struct {
	worker  *Worker
	spec    *Spec
	horizon space.Instant
	agenda  []deadline // earliest first
}

type deadline struct {
	id space.ID
	// at is when to look at the entry, which is later than due on a retry.
	at, due space.Instant
}

func earlier(a, b deadline) int { return cmp.Compare(a.at, b.at) }

func (sw *sweeper) next(ctx context.Context, s space.Space, done *outcomes, size int) ([]Job, error) {
	reply, err := sw.worker.commit(ctx, s, done, 0, space.TickOp{})
	for err == nil {
		now := reply.Clock
		due, _ := slices.BinarySearchFunc(sw.agenda, deadline{at: now + 1}, earlier)
		switch {
		case due > 0:
			for n := min(due, size); ; n /= 2 { // until the entries fit in one reply
				if jobs, err := sw.claim(ctx, s, n); n == 1 || !errors.Is(err, space.ErrTooLarge) {
					return jobs, err
				}
			}
		case now >= sw.horizon:
			reply, err = sw.scan(ctx, s, now)
		case len(sw.agenda) > 0:
			reply, err = sw.doze(ctx, s, min(sw.agenda[0].at, sw.horizon).Sub(now))
		default:
			reply, err = sw.doze(ctx, s, sw.horizon.Sub(now))
		}
	}
	return nil, err
}

// doze waits by the space's clock, which is the one that deadlines are on.
func (sw *sweeper) doze(ctx context.Context, s space.Space, d time.Duration) (space.Reply, error) {
	return s.Do(ctx, space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(sw.only(noEntry), 1)}}, Wait: max(d, minDoze)})
}

func (sw *sweeper) only(id space.ID) space.Template {
	t := sw.spec.Take
	t.ID = id
	return t
}

// scan plans up to the next horizon. If no entry is waiting, it waits for one.
func (sw *sweeper) scan(ctx context.Context, s space.Space, now space.Instant) (space.Reply, error) {
	horizon, waiting := now.Add(min(sw.spec.Expire.After, maxHorizon)), 0
	sw.agenda = nil
	for e, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Find(sw.spec.Take, 0), Status: space.Live}) {
		if err != nil {
			return space.Reply{}, err
		}
		if waiting++; e.Clock.Add(sw.spec.Expire.After) <= horizon {
			due := e.Clock.Add(sw.spec.Expire.After)
			sw.agenda = append(sw.agenda, deadline{e.ID, due, due})
		}
	}
	slices.SortFunc(sw.agenda, earlier)
	if sw.horizon = horizon; waiting > 0 {
		return space.Reply{Clock: now}, nil
	}
	return s.Do(ctx, space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(sw.spec.Take, 1)}}, Wait: space.Forever})
}

// claim claims the first n of the agenda. One that is still waiting but cannot
// be had, such as one in the hands of its step, is tried again later.
func (sw *sweeper) claim(ctx context.Context, s space.Space, n int) ([]Job, error) {
	first := slices.Clone(sw.agenda[:n])
	spared, err := sw.answered(ctx, s, first)
	if err != nil {
		return nil, err
	}
	ops := make([]space.Op, 0, 2*n)
	for _, d := range first {
		templates := []space.Template{sw.only(d.id)}
		claim := space.Op(sw.worker.claim(templates, 1))
		if spared[d.id] {
			claim = space.TickOp{}
		}
		ops = append(ops, claim, space.CountOp{Templates: templates, Status: space.Live})
	}
	reply, err := space.Do(ctx, s, ops...)
	if err != nil {
		return nil, err
	}
	sw.agenda = sw.agenda[n:]
	var jobs []Job
	for i, d := range first {
		if claimed := reply.Results[2*i].Entries; len(claimed) > 0 {
			jobs = append(jobs, Job{Entry: &claimed[0], claimed: reply.Clock})
		} else if d.at = reply.Clock.Add(max(reply.Clock.Sub(d.due), pause)); reply.Results[2*i+1].Count > 0 && d.at < sw.horizon {
			at, _ := slices.BinarySearchFunc(sw.agenda, d, earlier)
			sw.agenda = slices.Insert(sw.agenda, at, d)
		}
	}
	return jobs, nil
}

// answered returns the entries for which what they await came in time. Both may
// be in the hands of the step just now, and be given back the next moment.
func (sw *sweeper) answered(ctx context.Context, s space.Space, deadlines []deadline) (map[space.ID]bool, error) {
	await := sw.spec.Await
	if await == nil {
		return nil, nil
	}
	reads := make([]space.Op, len(deadlines))
	for i, d := range deadlines {
		reads[i] = space.ReadOp{Search: space.Find(sw.only(d.id), 1), Status: space.Live}
	}
	waiting, err := space.Do(ctx, s, reads...)
	if err != nil {
		return nil, err
	}
	for i, found := range waiting.Results {
		other := sw.only(noEntry)
		if len(found.Entries) > 0 {
			if value := found.Entries[0].Fields.Get(await.By); !value.IsNull() {
				other = space.Match(await.Type, await.sameAs(value))
			}
		}
		reads[i] = space.ReadOp{Search: space.Find(other, 1), Status: space.Ready | space.Claimed}
	}
	others, err := space.Do(ctx, s, reads...)
	inTime := map[space.ID]bool{}
	for i, found := range others.Results {
		if len(found.Entries) > 0 {
			// An update since the scan has moved the deadline.
			inTime[deadlines[i].id] = found.Entries[0].Clock <= waiting.Results[i].Entries[0].Clock.Add(sw.spec.Expire.After)
		}
	}
	return inTime, err
}
