package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// batchTime is how long a batch goes on starting jobs. The rest are
	// released, so that slow work neither delays results nor hoards entries.
	batchTime = 100 * time.Millisecond
	// batchBytes keeps a batch's outcomes within one command.
	batchBytes = 4 << 20
)

var errStopped = errors.New("the worker is stopping")

// A batch is the jobs of one claim. A goroutine runs them in turn while the
// worker's own watches over it, and leaves it behind if a job never returns.
type batch struct {
	worker *Worker
	jobs   []Job
	began  time.Time

	mu      sync.Mutex
	done    outcomes
	started time.Time // of the current job
	closed  bool      // done belongs to the worker
}

// work runs claimed entries, and returns their outcomes and how many to claim
// next.
func (w *Worker) work(ctx context.Context, s space.Space, entries []space.Entry, size int) (outcomes, int) {
	if len(entries) == 0 {
		return outcomes{}, size
	}
	b := &batch{worker: w, jobs: make([]Job, len(entries)), began: time.Now()}
	b.started, b.done = b.began, outcomes{ops: make([]space.Op, 0, len(entries)+1), jobs: make([]settled, 0, len(entries))}
	for i := range entries {
		b.jobs[i].Entry = entries[i]
	}
	running, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		b.run(running, ctx)
	}()
	cause := b.watch(ctx, s, finished)
	done, ran := b.close(cause)
	abort(cause)
	fitting := int(batchTime / 2 * time.Duration(ran) / max(time.Since(b.began), 1))
	return done, max(1, min(fitting, 4*size, cmp.Or(w.Batch, DefaultBatch)))
}

func (b *batch) run(running, wanted context.Context) {
	var ops []space.Op
	for i, size := 0, 0; i < len(b.jobs) && size < batchBytes && wanted.Err() == nil; i++ {
		job := &b.jobs[i]
		var err error
		ops, err = b.attempt(running, job, ops[:0])
		now := time.Now()
		b.mu.Lock()
		closed := b.closed
		if b.started = now; !closed && err != nil {
			b.done.add(job, b.worker.failure(job, err))
		} else if !closed {
			b.done.add(job, ops...)
		}
		b.mu.Unlock()
		if size += payload(ops); closed || now.Sub(b.began) > batchTime {
			return
		}
	}
}

func (b *batch) attempt(ctx context.Context, job *Job, ops []space.Op) (_ []space.Op, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the handler panicked: %v", p)
		}
	}()
	return b.worker.Work(ctx, job, ops)
}

func payload(ops []space.Op) (size int) {
	for _, op := range ops {
		switch op := op.(type) {
		case space.WriteOp:
			size += op.Fields.Size()
		case space.AdvanceOp:
			size += op.Set.Size()
		}
	}
	return size
}

// watch renews the claim until the batch finishes, or returns why the current
// job must end.
func (b *batch) watch(ctx context.Context, s space.Space, finished <-chan struct{}) error {
	w := b.worker
	timeout, renewal := cmp.Or(w.Timeout, DefaultTimeout), cmp.Or(w.Lease, space.DefaultLease)/3
	timer := time.NewTimer(min(timeout, renewal))
	defer timer.Stop()
	var graceOver <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case <-finished:
			return nil
		case <-stop:
			stop, graceOver = nil, time.After(cmp.Or(w.Grace, DefaultGrace))
			continue
		case <-graceOver:
			return errStopped
		case <-timer.C:
		}
		b.mu.Lock()
		left, current := timeout-time.Since(b.started), &b.jobs[min(len(b.done.jobs), len(b.jobs)-1)]
		b.mu.Unlock()
		if left <= 0 {
			return fmt.Errorf("the attempt timed out after %s", timeout)
		}
		timer.Reset(min(left, renewal))
		renewing, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewal)
		_, err := space.Do(renewing, s, space.RenewOp{Claim: current.Claim()})
		if cancel(); errors.Is(err, space.ErrClaimLost) {
			return err
		}
	}
}

// close settles the jobs that did not finish, and returns how many did.
func (b *batch) close(cause error) (_ outcomes, ran int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed, ran = true, len(b.done.jobs)
	for i := ran; i < len(b.jobs); i++ {
		if job := &b.jobs[i]; i == ran && cause != nil && !errors.Is(cause, errStopped) {
			b.done.add(job, b.worker.failure(job, cause))
		} else {
			b.done.add(job, space.ReleaseOp{Claim: job.Claim()})
		}
	}
	return b.done, ran
}
