package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// Defaults for the options that are left zero.
const (
	DefaultAttempts = 5
	DefaultBackoff  = time.Second
	DefaultTimeout  = 10 * time.Minute
	DefaultBatch    = 100
	DefaultGrace    = 10 * time.Second

	maxBackoff = time.Hour
	// pause is how long a worker waits when the space is full or out of reach.
	pause = 250 * time.Millisecond
)

// Options say how a worker runs. The zero value has the defaults.
type Options struct {
	// Attempts is how many times an entry is tried before it is dead.
	Attempts int `space:",omitempty"`
	// Backoff is the wait after the first failure. It doubles with each
	// further one, up to an hour.
	Backoff time.Duration `space:",omitempty"`
	// Timeout limits one attempt.
	Timeout time.Duration `space:",omitempty"`
	// Lease is how soon another takes over if this worker dies. Claims are
	// renewed, so it does not limit an attempt.
	Lease time.Duration `space:",omitempty"`
	// Batch is the most entries to claim at once. Slow work is claimed singly.
	Batch int `space:",omitempty"`
	// Limit caps the entries in progress under this name, over the cluster.
	Limit int `space:",omitempty"`
	// Grace is how long an attempt may go on once the worker is told to stop.
	Grace time.Duration `space:",omitempty"`
}

// A Worker works on the entries that match its templates, one at a time.
type Worker struct {
	Name string
	Take []space.Template
	// Work returns the operations that settle a job: its CompleteOp or
	// AdvanceOp, and whatever is to happen with it. They are appended to ops.
	Work func(ctx context.Context, job *Job, ops []space.Op) ([]space.Op, error)
	Options
	// Log hears of failed attempts. It may be nil.
	Log *slog.Logger
}

// Run works until ctx ends, then settles or releases what it holds and returns
// nil. It outlasts outages, but returns a refusal to claim, such as ErrDenied.
// Several goroutines may run one Worker.
func (w *Worker) Run(ctx context.Context, s space.Space) error {
	var done outcomes
	for size := 1; ctx.Err() == nil; {
		claim := space.ClaimOp{
			Search: space.Search{Templates: w.Take, Max: size},
			Worker: w.Name, Lease: w.Lease, Attempts: cmp.Or(w.Attempts, DefaultAttempts), Limit: w.Limit,
		}
		reply, err := s.Do(ctx, space.Command{Ops: append(done.ops, claim), Wait: space.Forever})
		switch {
		case err == nil:
			done, size = w.work(ctx, s, reply.Last().Entries, size)
		case ctx.Err() != nil:
		case errors.Is(err, space.ErrUnavailable):
			// If the outcomes did arrive, they are next refused as lost claims.
			sleep(ctx, pause)
		case !w.mend(&done, err):
			return err
		case errors.Is(err, space.ErrFull):
			sleep(ctx, pause)
		}
	}
	w.flush(context.WithoutCancel(ctx), s, done)
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// flush commits the last outcomes. If it cannot, their claims lapse.
func (w *Worker) flush(ctx context.Context, s space.Space, done outcomes) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for len(done.ops) > 0 {
		if _, err := space.Do(ctx, s, done.ops...); err == nil || ctx.Err() != nil || !w.mend(&done, err) {
			return
		}
	}
}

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

// mend replaces the outcome that the space refused, so that the others can go
// through. It reports false if the refusal was not of an outcome.
func (w *Worker) mend(o *outcomes, err error) bool {
	refusal := space.AsError(err)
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
	default:
		if refusal.Code == space.ErrFull {
			instead = []space.Op{space.ReleaseOp{Claim: job.Claim()}}
		} else if refusal.Code != space.ErrClaimLost {
			instead = []space.Op{w.failure(job, refusal)}
		}
	}
	o.ops = slices.Replace(o.ops, start, end, instead...)
	for ; i < len(o.jobs); i++ {
		o.jobs[i].end += len(instead) - (end - start)
	}
	return true
}

func (w *Worker) failure(job *Job, err error) space.FailOp {
	if w.Log != nil {
		w.Log.Warn("attempt failed", "worker", w.Name, "entry", job.ID, "attempt", job.Attempt, "error", err)
	}
	first := cmp.Or(w.Backoff, DefaultBackoff)
	backoff := first
	for n := 1; n < job.Attempt && backoff < maxBackoff; n++ {
		backoff *= 2
	}
	return space.FailOp{Claim: job.Claim(), Error: err.Error(), Backoff: min(backoff, max(first, maxBackoff)), Permanent: IsPermanent(err)}
}
