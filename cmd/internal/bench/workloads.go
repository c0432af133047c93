// Package bench has the workloads that `space bench` and peerbench share.
//
// They are closed loops over 200-byte payloads, with every operation
// acknowledged. A run fails unless each payload comes back exactly once, and
// the server ends empty.
package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// ClosedStage is the last of the stages NEW, PENDING, OPEN and CLOSED.
const ClosedStage = 3

// A Load sizes a run.
type Load struct {
	// N is the number of callers, or of orders in flight.
	N int
	// Workers serve each stage, and take up to Batch orders at once.
	Workers, Batch  int
	Warmup, Measure time.Duration
}

// DefaultLoad returns the load that the published figures use.
func DefaultLoad(n int, measure time.Duration) Load {
	return Load{N: n, Workers: 4, Batch: 100, Warmup: time.Second, Measure: measure}
}

func (l Load) check() error {
	if min(l.N, l.Workers, l.Batch) < 1 || l.Measure <= 0 {
		return errors.New("the size and the length of a run must be positive")
	}
	return nil
}

// A Counter tells how many entries a server still holds.
type Counter interface {
	Count(ctx context.Context) (int64, error)
}

// A Store runs the pairs workload.
type Store interface {
	Counter
	// Pair writes p and awaits the acknowledgement, then removes any one entry,
	// awaits that acknowledgement too, and returns the entry.
	Pair(ctx context.Context, p Payload) (Payload, error)
}

// A Pipeline runs the orders workload. Advance and Collect wait for work, hold
// at most limit orders at once, and may return having found none.
type Pipeline interface {
	Counter
	Submit(ctx context.Context, orders []Payload) error
	Advance(ctx context.Context, stage, limit int) error
	Collect(ctx context.Context, limit int) ([]Payload, error)
}

// Pairs has each caller write an entry, then take one.
func Pairs(ctx context.Context, s Store, load Load) (Result, error) {
	if err := load.check(); err != nil {
		return Result{}, err
	}
	l := newLedger(load)
	callers, calling := errgroup.WithContext(ctx)
	for range load.N {
		callers.Go(func() (err error) {
			for l.running() && err == nil {
				began := time.Now()
				var got Payload
				if got, err = s.Pair(calling, l.issue()); err == nil {
					err = l.settle(got, 0, began)
				}
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return Result{}, err
	} else if err := awaitEmpty(ctx, s); err != nil {
		return Result{}, err
	}
	return l.result("pairs", load)
}

var errDrained = errors.New("drained")

// Orders keeps orders in flight through three stages of workers.
func Orders(ctx context.Context, p Pipeline, load Load) (Result, error) {
	if err := load.check(); err != nil {
		return Result{}, err
	}
	m := &master{pipeline: p, load: load, ledger: newLedger(load), slots: make(chan struct{}, load.N)}
	m.release(load.N)
	work, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	var loops sync.WaitGroup
	loop := func(step func(context.Context) error) {
		loops.Go(func() {
			for work.Err() == nil {
				if err := step(work); err != nil {
					finish(err)
				}
			}
		})
	}
	for range load.Workers {
		loop(m.submit)
		for stage := range ClosedStage {
			loop(func(ctx context.Context) error { return p.Advance(ctx, stage, load.Batch) })
		}
		loop(m.collect)
	}
	loops.Wait()
	if err := context.Cause(work); !errors.Is(err, errDrained) {
		return Result{}, err
	} else if err := awaitEmpty(ctx, p); err != nil {
		return Result{}, err
	}
	return m.ledger.result("orders", load)
}

type master struct {
	pipeline Pipeline
	load     Load
	ledger   *ledger
	slots    chan struct{} // one for each order that may be submitted
	retired  atomic.Int64  // slots that were not used again because time is up
}

func (m *master) release(n int) {
	for range n {
		m.slots <- struct{}{}
	}
}

func (m *master) submit(ctx context.Context) error {
	free, err := Receive(ctx, m.slots, m.load.Batch)
	if err != nil {
		return err
	}
	if !m.ledger.running() {
		if m.retired.Add(int64(len(free))) == int64(m.load.N) {
			return errDrained
		}
		return nil
	}
	batch := make([]Payload, len(free))
	for i := range batch {
		batch[i] = m.ledger.issue()
	}
	return m.pipeline.Submit(ctx, batch)
}

func (m *master) collect(ctx context.Context) error {
	closed, err := m.pipeline.Collect(ctx, m.load.Batch)
	for i := 0; i < len(closed) && err == nil; i++ {
		err = m.ledger.settle(closed[i], ClosedStage, time.Time{})
	}
	if err == nil {
		m.release(len(closed))
	}
	return err
}

// Receive waits for one value, then adds those already queued, up to limit.
func Receive[T any](ctx context.Context, c <-chan T, limit int) (got []T, _ error) {
	select {
	case v := <-c:
		got = append(got, v)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for len(got) < limit {
		select {
		case v := <-c:
			got = append(got, v)
		default:
			return got, nil
		}
	}
	return got, nil
}

// awaitEmpty fails if anything is left behind, such as a duplicate. It asks
// again because NATS deletes a message shortly after confirming its ack.
func awaitEmpty(ctx context.Context, c Counter) error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if n, err := c.Count(ctx); err != nil || n == 0 {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%d entries are left on the server", n)
		}
	}
}
