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
	// batchTime is how long a batch goes on starting jobs. Then its results are
	// committed and the rest released, even while a job runs, so that slow work
	// neither delays results nor hoards entries.
	batchTime = 100 * time.Millisecond
	// batchBytes keeps a batch's outcomes within one command.
	batchBytes = 4 << 20
	// abortTime is how long a job that must end is waited for.
	abortTime = time.Second
)

var errStopped = errors.New("the worker is stopping")

// A batch is the jobs of one claim. A goroutine runs them in turn while the
// worker's own watches over it, and leaves it behind if a job never returns.
type batch struct {
	worker *Worker
	began  time.Time

	mu          sync.Mutex
	jobs        []Job         // not yet settled; the first is the current one
	started     time.Duration // of the current job, since began
	done        outcomes
	ran, failed int
}

// work runs jobs, and returns their outcomes and how many to claim next.
func (w *Worker) work(ctx context.Context, s space.Space, jobs []Job, size int) (outcomes, int) {
	if len(jobs) == 0 {
		return outcomes{}, size
	}
	b := &batch{worker: w, jobs: jobs, began: time.Now()}
	b.done = outcomes{ops: make([]space.Op, 0, len(jobs)+1), jobs: make([]settled, 0, len(jobs))}
	running, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		b.run(running, ctx, &jobs[0])
	}()
	cause := b.watch(ctx, s, finished)
	b.close(cause)
	if abort(cause); cause != nil {
		select {
		case <-finished:
		case <-time.After(abortTime):
		}
	}
	if w.Observe != nil {
		w.Observe(b.ran-b.failed, b.failed)
	}
	fitting := int(batchTime / 2 * time.Duration(b.ran) / max(time.Since(b.began), 1))
	return b.done, max(1, min(fitting, 4*size, cmp.Or(w.Batch, DefaultBatch)))
}

func (b *batch) run(running, wanted context.Context, job *Job) {
	var ops []space.Op
	for size := 0; job != nil && size < batchBytes && wanted.Err() == nil; size += payload(ops) {
		var err error
		ops, err = b.attempt(running, job, ops[:0])
		job = b.record(ops, err)
	}
}

func (b *batch) attempt(ctx context.Context, job *Job, ops []space.Op) (_ []space.Op, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the handler panicked: %v", p)
		}
	}()
	job.Log = b.worker.secrets.logger(b.worker.log())
	return b.worker.Work(ctx, job, ops)
}

// record settles the current job, and returns the next to run, or nil.
func (b *batch) record(ops []space.Op, err error) *Job {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.jobs) == 0 { // the batch is closed
		return nil
	}
	b.settle(ops, err)
	if b.started = time.Since(b.began); len(b.jobs) == 0 || b.started > batchTime {
		return nil
	}
	return &b.jobs[0]
}

func (b *batch) settle(ops []space.Op, err error) {
	job := &b.jobs[0]
	if b.ran++; err != nil {
		b.failed++
		ops = b.worker.failure(job, err)
	}
	b.done.add(job, ops...)
	b.jobs = b.jobs[1:]
}

func (b *batch) releaseFrom(first int) {
	for i := first; i < len(b.jobs); i++ {
		b.done.add(&b.jobs[i], b.jobs[i].release()...)
	}
	b.jobs = b.jobs[:min(first, len(b.jobs))]
}

func payload(ops []space.Op) (size int) {
	for _, op := range ops {
		switch op := op.(type) {
		case space.WriteOp:
			size += op.Fields.Size()
		case space.SendOp:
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
	timer := time.NewTimer(min(timeout, renewal, batchTime))
	defer timer.Stop()
	var graceOver <-chan time.Time
	for stop, renewed := ctx.Done(), b.began; ; {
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
		current, running := b.shed(ctx, s)
		if current == nil {
			continue
		} else if running >= timeout {
			return fmt.Errorf("the attempt timed out after %s", timeout)
		}
		if time.Since(renewed) >= renewal {
			renewed = time.Now()
			if err := renew(ctx, s, current, renewal); errors.Is(err, space.ErrClaimLost) {
				return err
			}
		}
		timer.Reset(min(timeout-running, renewal-time.Since(renewed)))
	}
}

// shed commits all but the current job, and returns that and how long it has run.
func (b *batch) shed(ctx context.Context, s space.Space) (current *Job, running time.Duration) {
	b.mu.Lock()
	b.releaseFrom(1)
	done := b.done
	b.done = outcomes{}
	b.mu.Unlock()

	b.worker.flush(ctx, s, &done)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.done.addAll(done); len(b.jobs) == 0 {
		return nil, 0
	}
	return &b.jobs[0], time.Since(b.began) - b.started
}

func renew(ctx context.Context, s space.Space, job *Job, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, err := space.Do(ctx, s, job.renewals()...)
	return err
}

// close settles the jobs that did not finish.
func (b *batch) close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.jobs) > 0 && cause != nil && !errors.Is(cause, errStopped) {
		b.settle(nil, cause)
	}
	b.releaseFrom(0)
}
