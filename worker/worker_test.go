package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
)

func inBubble(t *testing.T, test func(*testing.T, *spacetest.Space)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, spacetest.NewLive(t)) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// severable returns a space that is out of reach once cut is set, as it is to a
// worker that has been killed.
func severable(s space.Space, cut *atomic.Bool) space.Space {
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if cut.Load() {
			return space.Reply{}, space.ErrUnavailable.Errorf("cut off")
		}
		return s.Do(ctx, cmd)
	})
}

func block(ctx context.Context, _ *worker.Job) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAJobOfManyLeasesRunsOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var runs atomic.Int32
		for range 2 {
			handle(t, s, worker.Options{Timeout: time.Hour}, func(context.Context, *worker.Job) error {
				runs.Add(1)
				time.Sleep(100 * space.DefaultLease)
				return nil
			})
		}
		fill(t, s, 1)
		pass(101 * space.DefaultLease)
		if expectCount(t, s, "Done", space.Ready, 1); runs.Load() != 1 {
			t.Errorf("it ran %d times", runs.Load())
		}
	})
}

func TestAnotherTakesOverWithinOneLease(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var cut atomic.Bool
		handle(t, severable(s, &cut), worker.Options{}, block)
		fill(t, s, 1)
		pass(time.Minute)
		handle(t, s, worker.Options{}, succeed)
		cut.Store(true)
		pass(space.DefaultLease)
		expectCount(t, s, "Done", space.Ready, 1)
	})
}

func TestAWedgedHandlerTimesOutAndFreesItsSlot(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		never := make(chan struct{})
		defer close(never)
		fill(t, s, 2)
		handle(t, s, worker.Options{Timeout: time.Minute, Attempts: 1, Limit: 1}, func(_ context.Context, job *worker.Job) error {
			if number(job) == 0 {
				<-never
			}
			return nil
		})
		pass(time.Minute + 2*time.Second)
		expectCount(t, s, "Done", space.Ready, 1)
		expectContains(t, await(t, s, "Task", space.Dead).Trail[0].Error, "timed out after 1m")
	})
}

func TestAPoisonEntryDiesWithItsErrorsAndCanBeRevived(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var cut atomic.Bool
		crash := handle(t, severable(s, &cut), worker.Options{Attempts: 4}, block)
		id := write(t, s, space.WriteOp{})
		pass(time.Second)
		cut.Store(true)
		var keys []string
		var times []time.Time
		handle(t, s, worker.Options{Attempts: 4}, func(_ context.Context, job *worker.Job) error {
			if keys, times = append(keys, job.IdempotencyKey()), append(times, time.Now()); job.Attempt == 3 {
				panic("boom")
			} else if job.Attempt > 1 {
				return errors.New("no luck")
			}
			return nil
		})
		trail := await(t, s, "Task", space.Dead).Trail
		for i, want := range []string{"lapsed", "no luck", "panicked: boom", "no luck"} {
			expectContains(t, trail[i].Error, want)
		}
		if len(slices.Compact(slices.Clone(keys))) != 1 || times[1].Sub(times[0]) != 2*time.Second || times[2].Sub(times[1]) != 4*time.Second {
			t.Errorf("the keys %q should be one, and the waits between %v double", keys, times)
		}
		must(space.Do(t.Context(), s, space.ReviveOp{ID: id}))(t)
		await(t, s, "Done", space.Ready)
		crash()
	})
}

func TestEveryEntryIsAccountedForAfterRandomFaults(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const n = 600
		random := rand.New(rand.NewPCG(1, 2))
		fill(t, s, n, func(i int, op *space.WriteOp) { op.Key, op.TTL = fmt.Sprint(i%40), time.Duration(i%7/6)*5*time.Second })
		options := worker.Options{Attempts: 3, Limit: 3, Timeout: 5 * time.Second}
		faulty := func(ctx context.Context, job *worker.Job) error {
			time.Sleep(10 * time.Millisecond)
			switch (number(job) + 31*job.Attempt) % 23 {
			case 0:
				return block(ctx, job)
			case 1:
				return worker.Permanent(errors.New("hopeless"))
			case 2, 3:
				return errors.New("flaky")
			}
			return nil
		}
		for range 30 {
			var cut atomic.Bool
			stop := handle(t, severable(s, &cut), options, faulty)
			pass(time.Duration(random.IntN(3000)) * time.Millisecond)
			_, _ = space.Do(t.Context(), s, space.ClearOp{Templates: []space.Template{space.Match("Task", space.Eq("n", random.IntN(n)))}, Status: space.Live})
			cut.Store(random.IntN(2) == 0)
			stop()
		}
		handle(t, s, options, faulty)
		pass(time.Hour)
		expectCount(t, s, "Task", space.Live, 0)
		stats := must(space.Do(t.Context(), s, space.StatsOp{}))(t).Last().Stats
		dead := stats.Types[slices.IndexFunc(stats.Types, func(ts space.TypeStats) bool { return ts.Name == "Task" })].Dead
		expectCount(t, s, "Done", space.Ready, n-dead-stats.Expired-stats.Cancelled)
		if dead == 0 || stats.Expired == 0 || stats.Cancelled == 0 {
			t.Errorf("not every fault happened: %+v", stats)
		}
	})
}

func TestStoppingWaitsForTheGraceAndSpendsNoAttempt(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		fill(t, s, 3)
		quick := handle(t, s, worker.Options{}, func(context.Context, *worker.Job) error {
			time.Sleep(5 * time.Second)
			return nil
		})
		pass(time.Second)
		quick()
		expectCount(t, s, "Done", space.Ready, 1)

		stuck := handle(t, s, worker.Options{}, block)
		pass(time.Second)
		began := time.Now()
		if stuck(); time.Since(began) != worker.DefaultGrace {
			t.Errorf("it stopped after %s", time.Since(began))
		}
		expectCount(t, s, "Task", space.Ready, 2)
		if e := await(t, s, "Task", space.Ready); e.Attempt != 0 || len(e.Trail) != 0 {
			t.Errorf("an attempt was spent: %+v", e)
		}
	})
}

func TestCancelWorksInEveryStatusAndTellsTheHandler(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var told error
		runs := 0
		fill(t, s, 4, func(i int, op *space.WriteOp) { op.Delay = time.Duration(i/3) * time.Minute })
		handle(t, s, worker.Options{Backoff: time.Minute, Batch: 1}, func(ctx context.Context, job *worker.Job) error {
			if runs++; number(job) == 0 {
				return errors.New("later")
			}
			<-ctx.Done()
			told = context.Cause(ctx)
			return nil
		})
		pass(time.Second)
		for _, status := range []space.Status{space.Ready, space.Delayed, space.BackingOff, space.Claimed} {
			must(space.Do(t.Context(), s, space.CancelOp{ID: await(t, s, "Task", status).ID}))(t)
		}
		if pass(space.DefaultLease / 3); !errors.Is(told, space.ErrClaimLost) {
			t.Errorf("the handler was told %v", told)
		}
		pass(time.Hour)
		if expectCount(t, s, "Done", space.AnyStatus, 0); runs != 2 {
			t.Errorf("%d attempts ran, want 2", runs)
		}
	})
}

func TestAnUrgentEntryPassesTheBacklogAfterARestore(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const backlog = 100_000
		fill(t, s, backlog+1, func(i int, op *space.WriteOp) { op.Priority = int16(i / backlog) })
		s.Reload(t)
		var order []int
		stop := handle(t, s, worker.Options{}, func(_ context.Context, job *worker.Job) error {
			order = append(order, number(job))
			time.Sleep(time.Millisecond)
			return nil
		})
		pass(time.Second)
		if stop(); order[0] != backlog || order[1] != 0 || !slices.IsSorted(order[1:]) {
			t.Errorf("the order began %v", order[:10])
		}
	})
}

func TestADelayedEntryIsNeverEarly(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		write(t, s, space.WriteOp{Delay: time.Hour})
		s.Reload(t)
		handle(t, s, worker.Options{}, succeed)
		pass(time.Hour - time.Nanosecond)
		expectCount(t, s, "Done", space.Ready, 0)
		pass(time.Nanosecond)
		expectCount(t, s, "Done", space.Ready, 1)
	})
}

func TestEachKeyRunsInOrderAndAStuckOneBlocksOnlyItself(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const keys, each = 1000, 4
		fill(t, s, keys*each, func(i int, op *space.WriteOp) { op.Key = fmt.Sprint(i % keys) })
		var mu sync.Mutex
		finished := map[string]int{}
		for range 20 {
			handle(t, s, worker.Options{Attempts: 1000}, func(_ context.Context, job *worker.Job) error {
				mu.Lock()
				defer mu.Unlock()
				if number(job)/keys != finished[job.Key] {
					t.Errorf("task %d ran after %d of its key", number(job), finished[job.Key])
				}
				if job.Key == "7" || number(job)%3 == 0 && job.Attempt == 1 {
					return errors.New("again")
				}
				finished[job.Key]++
				return nil
			})
		}
		pass(time.Minute)
		expectCount(t, s, "Done", space.Ready, (keys-1)*each)
	})
}

func TestAUniqueValueIsFreedHoweverItsEntryEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		handle(t, s, worker.Options{Backoff: time.Hour}, func(_ context.Context, job *worker.Job) error {
			if job.Fields.Get("dies").Bool() {
				return worker.Permanent(errors.New("hopeless"))
			} else if !job.Expires.IsZero() {
				return errors.New("not before it expires")
			}
			return nil
		})
		for _, end := range []string{"completion", "death", "expiry", "cancel", "completion"} {
			op := space.WriteOp{Type: "Task", Unique: "nightly", Delay: time.Minute, Fields: space.NewFields(space.F("dies", end == "death"))}
			if end == "expiry" {
				op.Delay, op.TTL = time.Second, time.Minute
			}
			id := write(t, s, op)
			if _, err := space.Do(t.Context(), s, op); !errors.Is(err, space.ErrExists) {
				t.Fatalf("before its %s, a duplicate got %v", end, err)
			} else if end == "cancel" {
				must(space.Do(t.Context(), s, space.CancelOp{ID: id}))(t)
			}
			pass(time.Minute)
		}
		expectCount(t, s, "Done", space.Ready, 2)
		expectCount(t, s, "Task", space.Dead, 1)
	})
}

func TestASlowJobHoldsBackNeitherResultsNorEntries(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		fill(t, s, 200)
		handle(t, s, worker.Options{}, func(ctx context.Context, job *worker.Job) error {
			if number(job) == 150 {
				return block(ctx, job)
			}
			return nil
		})
		pass(time.Second)
		expectCount(t, s, "Done", space.Ready, 150)
		expectCount(t, s, "Task", space.Claimed, 1)
	})
}

func TestARefusedResultFailsOnlyItsOwnEntry(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		fill(t, s, 50)
		grow := func(_ context.Context, job *worker.Job) (space.Fields, error) {
			return space.NewFields(space.F("data", make([]byte, map[int]int{30: space.MaxEntrySize}[number(job)]))), nil
		}
		spec := worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: worker.Action{Handler: "grow"}, Options: worker.Options{Attempts: 1}}
		run(t, s, spec, worker.Runtime{Handlers: map[string]worker.Handler{"grow": grow}})
		pass(time.Second)
		expectCount(t, s, "Done", space.Ready, 49)
		expectContains(t, await(t, s, "Task", space.Dead).Trail[0].Error, "1 MiB")
	})
}

func TestAResultThatChangesNothingIsNotWrittenBackForever(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		fill(t, s, 1)
		run(t, s, worker.Spec{Name: "w", Take: tasks, Keep: true, Action: worker.Action{Set: []worker.Assignment{{Field: "n", Expr: "min(n+1, 3)"}}}}, worker.Runtime{})
		dead := await(t, s, "Task", space.Dead)
		expectContains(t, dead.Fields.String()+dead.Trail[len(dead.Trail)-1].Error, `{"n":3}the result changes nothing`)
	})
}

func TestARelayFiltersAndFansOut(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		fill(t, s, 3)
		run(t, s, worker.Spec{
			Name: "w", Take: tasks, Action: worker.Action{Set: []worker.Assignment{{Field: "_results", Expr: "map(1..n, ({part: #}))"}}},
			Relay: &worker.Relay{When: "n > 0", Write: []string{"Part"}, Processed: "Seen"},
		}, worker.Runtime{})
		pass(time.Second)
		expectCount(t, s, "Seen", space.Ready, 3)
		expectCount(t, s, "Part", space.Ready, 3)
		expectContains(t, await(t, s, "Part", space.Ready).Fields.String(), `{"n":1,"part":1}`)
	})
}

func TestAResultWaitsForRoomWithoutRepeatingItsAction(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var room, runs atomic.Int32
		cramped := space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			var writes int32
			for i, op := range cmd.Ops {
				if _, ok := op.(space.WriteOp); ok {
					if writes++; writes > room.Load() {
						return space.Reply{}, &space.Error{Code: space.ErrFull, Message: "full", Op: i}
					}
				}
			}
			room.Add(-writes)
			return s.Do(ctx, cmd)
		})
		fill(t, s, 20)
		stop := handle(t, cramped, worker.Options{}, func(context.Context, *worker.Job) error {
			runs.Add(1)
			return nil
		})
		for done := range int64(18) {
			pass(3 * space.DefaultLease)
			expectCount(t, s, "Done", space.Ready, done)
			room.Add(1)
		}
		if pass(time.Second); runs.Load() != 20 {
			t.Errorf("20 actions ran %d times", runs.Load())
		}
		pass(time.Hour)
		stop()
		if expectCount(t, s, "Task", space.Ready, 2); len(await(t, s, "Task", space.Ready).Trail) > 0 {
			t.Error("waiting spent an attempt")
		}
	})
}

func TestAHandlersLogHidesSecretsInAnyValue(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const key = "correct/horse&"
		spec := worker.Spec{Take: tasks, Action: worker.Action{Handler: "blab", Env: map[string]string{"KEY": "${secret:KEY}"}}}
		w := must(spec.Build(worker.Runtime{Secret: func(string) (string, bool) { return key, true }, Handlers: map[string]worker.Handler{
			"blab": func(_ context.Context, job *worker.Job) (space.Fields, error) {
				job.Log.Info("sent", "body", []byte(key), "json", json.RawMessage(must(json.Marshal(key))(t)), "php", `correct\/horse&`,
					"nested", struct{ Key *string }{new(key)}, key, 1, slog.Group("g", "body", []byte(key)))
				return space.Fields{}, nil
			},
		}}))(t)
		var log strings.Builder
		w.Log = slog.New(slog.NewMultiHandler(slog.NewTextHandler(&log, nil), slog.NewJSONHandler(&log, nil)))
		fill(t, s, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		must(0, w.Run(ctx, s))(t)
		if expectContains(t, log.String(), "g.body=[secret]"); strings.Contains(log.String(), "horse") {
			t.Errorf("the secret shows in %s", &log)
		}
	})
}
