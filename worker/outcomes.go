package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/internal/nap"
)

const (
	// flushTime bounds a commit that nothing is waiting to retry.
	flushTime = 2 * time.Second
	// roomTime is how long a result waits for room. Then its entry is released,
	// in case the room depends on this worker going on.
	roomTime = time.Minute
)

// outcomes are the operations that settle some jobs.
type outcomes struct {
	ops  []space.Op
	jobs []settled
}

type settled struct {
	job *Job
	end int // of its operations
}

func (o *outcomes) add(job *Job, ops ...space.Op) {
	o.ops = append(o.ops, ops...)
	o.jobs = append(o.jobs, settled{job, len(o.ops)})
}

func (o *outcomes) addAll(other outcomes) {
	start := 0
	for _, s := range other.jobs {
		o.add(s.job, other.ops[start:s.end]...)
		start = s.end
	}
}

// commit applies the outcomes and then more, in one command, and empties done.
// An outcome that the space refuses does not hold up the others.
func (w *Worker) commit(ctx context.Context, s space.Space, done *outcomes, wait time.Duration, more ...space.Op) (space.Reply, error) {
	for len(done.ops)+len(more) > 0 {
		reply, err := s.Do(ctx, space.Command{Ops: append(done.ops, more...), Wait: wait})
		if err == nil {
			*done = outcomes{}
			return reply, nil
		} else if errors.Is(err, space.ErrFull) && len(more) > 0 && space.AsError(err).Op < len(done.ops) {
			if err = commitFirst(ctx, s, done); err == nil {
				continue
			}
		}
		refusal := space.AsError(err)
		if ctx.Err() != nil || !w.mend(done, refusal) {
			return reply, err
		} else if refusal.Code == space.ErrFull {
			// Claiming at once would only repeat the work.
			w.flush(ctx, s, done)
			return reply, err
		}
	}
	return space.Reply{}, nil
}

// commitFirst commits the first outcome alone. While there is no room for it,
// it keeps all the claims, so that no action has to run again.
func commitFirst(ctx context.Context, s space.Space, done *outcomes) error {
	first := slices.IndexFunc(done.jobs, func(s settled) bool { return s.end > 0 })
	end := done.jobs[first].end
	var renewals []space.Op
	for _, held := range done.jobs[first:] {
		renewals = append(renewals, held.job.renewals()...)
	}
	_, err := space.Do(ctx, s, done.ops[:end]...)
	for began := time.Now(); errors.Is(err, space.ErrFull) && ctx.Err() == nil && time.Since(began) < roomTime; {
		if _, lost := space.Do(ctx, s, renewals...); errors.Is(lost, space.ErrClaimLost) {
			renewals = slices.Delete(renewals, space.AsError(lost).Op, space.AsError(lost).Op+1)
		} else {
			nap.For(ctx, pause)
		}
		_, err = space.Do(ctx, s, done.ops[:end]...)
	}
	if err == nil {
		done.ops, done.jobs = done.ops[end:], done.jobs[first+1:]
		for i := range done.jobs {
			done.jobs[i].end -= end
		}
	}
	return err
}

// flush commits outcomes, also after ctx has ended. If it cannot, they stay in
// done, and in time their claims lapse.
func (w *Worker) flush(ctx context.Context, s space.Space, done *outcomes) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	_, _ = w.commit(ctx, s, done, 0)
}

// mend replaces the outcome that the space refused. It reports false if the
// refusal was not of an outcome.
func (w *Worker) mend(o *outcomes, refusal *space.Error) bool {
	i := slices.IndexFunc(o.jobs, func(s settled) bool { return refusal.Op < s.end })
	if i < 0 || refusal.Code == space.ErrUnavailable || refusal.Code == space.ErrUnauthenticated {
		return false
	}
	start, end, job := 0, o.jobs[i].end, o.jobs[i].job
	if i > 0 {
		start = o.jobs[i-1].end
	}
	var instead []space.Op
	switch o.ops[start].(type) {
	case space.FailOp, space.ReleaseOp: // there is nothing to fall back on
		start, end = refusal.Op, refusal.Op+1
	default:
		if lost := refusal.Code == space.ErrClaimLost; refusal.Code == space.ErrFull || lost && job.Awaited != nil {
			instead = job.release()
		} else if !lost {
			instead = w.failure(job, refusal)
		}
	}
	o.ops = slices.Replace(o.ops, start, end, instead...)
	for ; i < len(o.jobs); i++ {
		o.jobs[i].end += len(instead) - (end - start)
	}
	return true
}
