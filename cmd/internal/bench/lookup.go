package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// LookupBaseline is the number of entries that larger spaces are compared with.
const LookupBaseline = 1000

// A LookupResult times a take by field among some entries. Its N is their number.
type LookupResult struct {
	Result
	Blocked int `json:"blocked"`
	// Ratio is P50 over that of the baseline.
	Ratio float64 `json:"ratio"`
}

// Lookup times one caller's take of a random entry by a field: among
// LookupBaseline entries, among load.N, and among those with callers blocked on
// other values. Each entry is written again once it has been taken.
func (s *Space) Lookup(ctx context.Context, load Load, blocked int) (results []LookupResult, _ error) {
	if load.N < LookupBaseline || blocked < 0 || load.Measure <= 0 {
		return nil, fmt.Errorf("a run needs at least %d entries, a positive length and no negative count", LookupBaseline)
	}
	waiting, release := context.WithCancel(ctx)
	var waiters sync.WaitGroup
	defer func() {
		release()
		waiters.Wait()
	}()
	filled := 0
	for _, step := range []struct{ entries, blocked int }{{LookupBaseline, 0}, {load.N, 0}, {load.N, blocked}} {
		if err := s.fill(ctx, filled, step.entries); err != nil {
			return nil, err
		} else if err := s.block(waiting, &waiters, step.blocked); err != nil {
			return nil, err
		}
		filled, load.N = step.entries, step.entries
		result, err := s.timeTakes(ctx, load)
		if err != nil {
			return nil, err
		}
		results = append(results, LookupResult{Result: result, Blocked: step.blocked})
		results[len(results)-1].Ratio = result.P50 / results[0].P50
	}
	return results, nil
}

func (s *Space) numbered(n int, p Payload) space.WriteOp {
	return space.WriteOp{Type: s.all.Type, Fields: space.NewFields(space.F("n", n), space.F("payload", space.Bytes(p)))}
}

// takeNumbered takes the entry that fill gave a number, waiting up to wait.
func (s *Space) takeNumbered(ctx context.Context, n int, wait time.Duration) error {
	take := space.TakeOp{Search: space.Find(space.Match(s.all.Type, space.Eq("n", n)), 1)}
	reply, err := s.space.Do(ctx, space.Command{Ops: []space.Op{take}, Wait: wait})
	if err != nil {
		return err
	} else if found := reply.Last().Entries; len(found) == 0 || found[0].Fields.Get("n").Int() != int64(n) {
		return fmt.Errorf("entry %d was not there to take", n)
	}
	return nil
}

// fill writes the entries numbered from first up to end.
func (s *Space) fill(ctx context.Context, first, end int) error {
	for first < end {
		ops := make([]space.Op, min(2000, end-first))
		for i := range ops {
			ops[i] = s.numbered(first, NewPayload(uint64(first)))
			first++
		}
		if _, err := space.Do(ctx, s.space, ops...); err != nil {
			return err
		}
	}
	return nil
}

// block starts n takes of numbers that no entry has, and returns once they wait.
func (s *Space) block(ctx context.Context, waiters *sync.WaitGroup, n int) error {
	failed := make(chan error, n)
	for i := range n {
		waiters.Go(func() {
			failed <- s.takeNumbered(ctx, -1-i, space.Forever)
		})
	}
	for {
		reply, err := space.Do(ctx, s.space, space.StatsOp{})
		if err != nil || reply.Last().Stats.Waiting >= int64(n) {
			return err
		}
		select {
		case err := <-failed:
			return errors.Join(errors.New("a caller did not stay blocked"), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (s *Space) timeTakes(ctx context.Context, load Load) (Result, error) {
	if _, err := space.Do(ctx, s.space, space.CountOp{Templates: []space.Template{space.Match(s.all.Type, space.Eq("n", 0))}}); err != nil {
		return Result{}, err // the first search by a field builds its index
	}
	l := newLedger(load)
	for l.running() {
		n, p, began := rand.IntN(load.N), l.issue(), time.Now()
		if err := s.takeNumbered(ctx, n, 0); err != nil {
			return Result{}, err
		} else if err := l.settle(p, 0, began); err != nil {
			return Result{}, err
		} else if _, err := space.Do(ctx, s.space, s.numbered(n, p)); err != nil {
			return Result{}, err
		}
	}
	return l.result("lookup", load)
}
