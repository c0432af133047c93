package conformance

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
	"github.com/tuplegrid/tuplegrid/worker"
)

// workQueueRules are the ways in which job queues are known to lose, repeat or
// damage work.
var workQueueRules = []rule{
	{name: "a repeat with an idempotency key adds nothing, even after failover", test: repeatedWrite},
	{name: "a claim that lapsed settles nothing", test: staleClaim},
	{name: "either completion or lapse wins, and a finished entry stays finished", test: completionAgainstLapse},
	{name: "cancelled takes lose nothing", test: cancelledTakes},
	{name: "a claim is settled by its token alone, after its node has gone", test: claimAcrossFailover},
	{name: "a watcher resumes after failover without gap or repeat", test: resumedWatch},
	{name: "input past a limit is refused, naming it", test: oversizeInput},
	{name: "large entries come in pages, and large batches go whole", test: pagesByBytes},
	{name: "a worker's oversize result is a visible failure", test: oversizeResult},
	{name: "large integers stay exact", test: exactIntegers},
}

func repeatedWrite(w *world) {
	cmd := space.Command{Ops: []space.Op{task(1)}, IdempotencyKey: "payment-17"}
	first, err := w.Do(w.ctx, cmd)
	w.check(err)
	w.finds(take(tasks), 1)
	w.interrupt()
	again, err := w.another().Do(w.ctx, cmd)
	w.assert(err == nil && again.Last().ID == first.Last().ID, first, again, err)
	cmd.Ops = []space.Op{task(2)}
	_, err = w.Do(w.ctx, cmd)
	w.is(err, space.ErrConflict)
	w.finds(read(tasks))
}

func staleClaim(w *world) {
	w.do(task(1))
	stale := w.finds(space.ClaimOp{Search: space.Find(tasks, 1), Lease: brief}, 1)[0].Claim()
	current := w.another().findsWithin(long, claim(tasks), 1)[0]
	w.assert(current.Fence > stale.Fence && current.Attempt == 2, stale, current)
	for _, op := range []space.Op{
		space.CompleteOp{Claim: stale}, space.RenewOp{Claim: stale}, space.ReleaseOp{Claim: stale},
		space.AdvanceOp{Claim: stale}, space.FailOp{Claim: stale},
	} {
		w.refuses(space.ErrClaimLost, task(2), op)
	}
	w.do(space.CompleteOp{Claim: current.Claim()})
	w.finds(read(tasks))
}

func completionAgainstLapse(w *world) {
	w.do(task(1), task(2))
	early, late := w.finds(claim(tasks), 1)[0].Claim(), w.finds(claim(tasks), 2)[0].Claim()
	w.do(space.RenewOp{Claim: early, Lease: brief}, space.RenewOp{Claim: late, Lease: brief}, space.CompleteOp{Claim: early})
	w.outlast()
	w.refuses(space.ErrClaimLost, space.CompleteOp{Claim: late})
	w.finds(space.ReadOp{Search: space.Find(tasks, 5), Status: space.AnyStatus}, 2)
	w.finds(take(tasks), 2)
}

func cancelledTakes(w *world) {
	const n = 1000
	delivered, cancels := make(chan int, n), make([]context.CancelFunc, n)
	before := w.do(space.StatsOp{}).Stats.Waiting
	var calls sync.WaitGroup
	for i := range n {
		var ctx context.Context
		ctx, cancels[i] = context.WithCancel(w.ctx)
		calls.Go(func() {
			if got, err := space.Take[Task](ctx, w, space.Wait(space.Forever)); err == nil {
				delivered <- got.Value.N
			} else if !errors.Is(err, context.Canceled) {
				w.Error(err)
			}
		})
	}
	for w.do(space.StatsOp{}).Stats.Waiting < before+n/2 {
		time.Sleep(time.Millisecond)
	}
	for i, cancel := range cancels {
		calls.Go(func() {
			if _, err := space.Write(w.ctx, w, Task{i}); err != nil {
				w.Error(err)
			}
			cancel()
		})
		if i%2 == 0 {
			cancel()
		}
	}
	calls.Wait()
	for len(delivered) < n {
		rest, err := space.TakeMany[Task](w.ctx, w, n-len(delivered), space.Wait(long))
		w.check(err)
		for _, item := range rest {
			delivered <- item.Value.N
		}
	}
	seen := map[int]bool{}
	for range n {
		seen[<-delivered] = true
	}
	w.assert(len(seen) == n, len(seen))
	w.finds(read(tasks))
}

func claimAcrossFailover(w *world) {
	w.do(task(1))
	token := w.another().finds(claim(tasks), 1)[0].Claim().String()
	w.interrupt()
	held, err := space.ParseClaim(token)
	w.check(err)
	w.another().do(space.CompleteOp{Claim: held})
	w.finds(space.ReadOp{Search: space.Find(tasks, 1), Status: space.AnyStatus})
}

func resumedWatch(w *world) {
	l := w.listen(0, tasks)
	w.do(task(1), task(2))
	heard := l.hears(1, 2)
	w.do(task(3))
	w.interrupt()
	other := w.another()
	other.do(task(4))
	resumed := listener{other, l.name, space.ResumeWatch(other, l.name, heard[1].Position())}
	resumed.hears(3, 4)
	resumed.hears()
	_, err := space.ResumeWatch(other, l.name, heard[0].Position()).Next(w.ctx, 0)
	w.is(err, space.ErrGap)
}

func sized(n, size int) space.WriteOp {
	return with("Task", n, space.F("text", strings.Repeat("x", size)))
}

func oversizeInput(w *world) {
	nested := func(depth int) space.Value {
		v := space.Int(1)
		for range depth {
			v = space.List(v)
		}
		return v
	}
	w.do(with("Task", 1, space.F("deep", nested(space.MaxDepth-1))), sized(2, space.MaxEntrySize-20))
	for limit, ops := range map[string][]space.Op{
		"1 MiB":  {sized(3, space.MaxEntrySize)},
		"16 MiB": slices.Repeat([]space.Op{sized(3, 1e6)}, 17),
		"64":     {with("Task", 3, space.F("deep", nested(space.MaxDepth)))},
		"of 64":  {where(space.Eq("deep", nested(2*space.MaxDepth)))},
		"512":    {space.WriteOp{Type: "Task", Key: strings.Repeat("k", 513)}},
	} {
		_, err := space.Do(w.ctx, w, ops...)
		w.is(err, space.ErrTooLarge)
		w.assert(strings.Contains(err.Error(), limit), err)
	}
	_, err := space.Do(w.ctx, w, task(3), with("Task", 4, space.F("deep", nested(space.MaxDepth))))
	w.assert(space.AsError(err).Op == 1, err)
	w.finds(read(tasks), 1, 2)
}

func pagesByBytes(w *world) {
	writes := slices.Repeat([]space.WriteOp{sized(1, 1e6)}, 18)
	_, err := space.WriteBatch(w.ctx, w, append(slices.Clone(writes[:3]), leased(2, -1)))
	w.assert(space.AsError(err).Op == 3, err)
	_, err = space.WriteBatch(w.ctx, w, writes)
	w.check(err)
	page := w.do(read(tasks))
	size := len(wire.Encode(&wire.Response{Reply: space.Reply{Results: []space.Result{page}}}))
	w.assert(page.More && size < space.MaxCommandSize, page.More, size)
	all, err := space.ReadAll[Task](w.ctx, w)
	w.assert(err == nil && len(all) == len(writes), len(all), err)
}

// work runs a worker that merges set into each Task, until stop is called.
func (w *world) work(take space.Template, set func(space.Fields) space.Fields) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	hand := worker.Worker{
		Name: "hand", Take: []space.Template{take}, Options: worker.Options{Attempts: 1},
		Work: func(_ context.Context, job *worker.Job, ops []space.Op) ([]space.Op, error) {
			return append(ops, space.AdvanceOp{Claim: job.Claim(), Set: set(job.Fields)}), nil
		},
	}
	stopped := make(chan error)
	go func() { stopped <- hand.Run(ctx, w.Space) }()
	return func() {
		cancel()
		w.check(<-stopped)
	}
}

func oversizeResult(w *world) {
	defer w.work(tasks, func(space.Fields) space.Fields { return space.NewFields(space.F("more", make([]byte, 6e5))) })()
	w.do(sized(1, 6e5))
	dead := w.findsWithin(long, space.ReadOp{Search: space.Find(tasks, 1), Status: space.Dead, Trail: true}, 1)[0]
	w.assert(strings.Contains(dead.Trail[0].Error, "1 MiB"), dead.Trail)
}

func exactIntegers(w *world) {
	const odd = 1<<53 + 1
	parsed, err := space.ParseJSON([]byte(`{"n": 1, "ref": 9007199254740993}`))
	w.check(err)
	w.do(space.WriteOp{Type: "Task", Fields: parsed.Fields()})
	stop := w.work(numbered(1), func(f space.Fields) space.Fields {
		return space.NewFields(space.F("n", 2), space.F("copy", f.Get("ref")))
	})
	w.findsWithin(long, read(numbered(2)), 2)
	stop()
	w.interrupt()
	e := w.finds(where(space.Eq("ref", odd), space.Eq("copy", odd), space.Gt("ref", float64(odd-1))), 2)[0]
	w.assert(e.Fields.String() == `{"n":2,"ref":9007199254740993,"copy":9007199254740993}`, e.Fields)
	w.finds(where(space.Eq("ref", odd-1)))
	w.finds(where(space.Eq("ref", float64(odd))))
}
