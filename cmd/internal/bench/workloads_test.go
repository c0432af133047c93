package bench

import (
	"context"
	"slices"
	"testing"
	"time"
)

// faulty is a pipeline in memory that delivers order 5 this many times.
type faulty struct {
	copies int
	stages [ClosedStage + 1]chan Payload
}

func (f *faulty) Count(context.Context) (int64, error) { return 0, nil }

func (f *faulty) Submit(_ context.Context, orders []Payload) error {
	for _, e := range orders {
		copies := 1
		if e.ID() == 5 {
			copies = f.copies
		}
		for range copies {
			f.stages[0] <- slices.Clone(e)
		}
	}
	return nil
}

func (f *faulty) Advance(ctx context.Context, stage, limit int) error {
	claimed, err := Receive(ctx, f.stages[stage], limit)
	for _, e := range claimed {
		f.stages[stage+1] <- e.Advanced()
	}
	return err
}

func (f *faulty) Collect(ctx context.Context, limit int) ([]Payload, error) {
	return Receive(ctx, f.stages[ClosedStage], limit)
}

func TestOrdersCatchesLossAndDuplicates(t *testing.T) {
	for copies := range 3 {
		f := &faulty{copies: copies}
		for i := range f.stages {
			f.stages[i] = make(chan Payload, 100)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if copies == 0 { // the run never drains
			time.AfterFunc(500*time.Millisecond, cancel)
		}
		_, err := Orders(ctx, f, Load{N: 10, Batch: 4, Workers: 2, Measure: 400 * time.Millisecond})
		cancel()
		if (err == nil) != (copies == 1) {
			t.Errorf("%d copies of an order: got error %v", copies, err)
		}
	}
}
