package conformance

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

func with(typeName string, n int, fields ...space.Field) space.WriteOp {
	return space.WriteOp{Type: typeName, Fields: space.NewFields(append(fields, space.F("n", n))...)}
}

func where(conds ...space.Cond) space.ReadOp { return read(space.Match("Task", conds...)) }

var matchingRules = []rule{
	{1, "a template matches when every field that it sets is equal", func(w *world) {
		w.do(with("Task", 1, space.F("a", "x"), space.F("b", "y")), with("Task", 2, space.F("a", "x"), space.F("b", "z")))
		w.finds(where(space.Eq("a", "x")), 1, 2)
		w.finds(where(space.Eq("a", "x"), space.Eq("b", "z")), 2)
		w.finds(where(space.Eq("a", "z"), space.Eq("b", "z")))
	}},
	{2, "null is not zero, and unlike in JavaSpaces it can be asked for", func(w *world) {
		w.do(with("Task", 1, space.F("a", space.Value{})), task(2))
		for _, zero := range []space.Cond{space.Eq("a", 0), space.Eq("a", false), space.Eq("a", "")} {
			w.finds(where(zero))
		}
		w.finds(where(space.Eq("a", space.Value{})), 1, 2)
	}},
	{3, "whole values are compared, and unlike in JavaSpaces numbers by value", func(w *world) {
		inner := space.NewFields(space.F("x", 1), space.F("y", 2))
		w.do(with("Task", 1, space.F("a", int32(1))), with("Task", 2, space.F("a", 0.0)), with("Task", 3, space.F("a", math.NaN())),
			with("Task", 4, space.F("a", space.Map(inner))), with("Task", 5, space.F("a", "1")))
		w.finds(where(space.Eq("a", 1.0)), 1)
		w.finds(where(space.Eq("a", math.Copysign(0, -1))), 2)
		w.finds(where(space.Eq("a", math.NaN())), 3)
		w.finds(where(space.Eq("a", space.Map(inner))), 4)
		w.finds(where(space.Eq("a", space.Map(inner.Without("y")))))
	}},
	{4, "a subtype matches, and comes back whole", func(w *world) {
		w.do(with("RushTask", 1, space.F("by", "noon")))
		e := w.finds(take(tasks), 1)[0]
		w.assert(e.Type == "RushTask" && e.Fields.Get("by").Text() == "noon", e)
	}},
	{5, "a supertype or an unrelated type does not match", func(w *world) {
		w.do(task(1), with("Chore", 2))
		w.finds(read(space.Match("RushTask")))
	}},
	{6, "the empty template matches any type", func(w *world) {
		w.do(task(1), with("Chore", 2))
		w.finds(read(space.Template{}), 1, 2)
	}},
	{7, "an entry is a copy", func(w *world) {
		type Basket struct{ Items []byte }
		mine := Basket{[]byte("abc")}
		_, err := space.Write(w.ctx, w, mine)
		w.check(err)
		mine.Items[0] = 'x'
		for range 2 {
			got, err := space.Read[Basket](w.ctx, w)
			w.assert(err == nil && string(got.Value.Items) == "abc", got, err)
			got.Value.Items[0] = 'y'
		}
	}},
	{8, "a value written twice is two entries", func(w *world) {
		w.do(leased(1, long), task(1))
		first, second := w.finds(take(tasks), 1)[0], w.finds(take(tasks), 1)[0]
		w.assert(first.ID != second.ID && !first.Expires.IsZero() && second.Expires.IsZero(), first, second)
		w.finds(take(tasks))
	}},
}

var waitingRules = []rule{
	{9, "unlike in JavaSpaces the order is defined, by priority and then age", func(w *world) {
		urgent, idle := with("RushTask", 4), task(1)
		urgent.Priority, idle.Priority = math.MaxInt16, math.MinInt16
		w.do(idle, with("RushTask", 2), task(3), urgent)
		w.finds(read(tasks), 4, 2, 3, 1)
		w.finds(take(tasks), 4)
	}},
	{10, "of many takers exactly one gets an entry", func(w *world) {
		w.do(task(1))
		w.finds(read(tasks), 1)
		var takers sync.WaitGroup
		var taken atomic.Int32
		for range 20 {
			takers.Go(func() {
				if _, err := space.Take[Task](w.ctx, w); err == nil {
					taken.Add(1)
				} else if !errors.Is(err, space.ErrNotFound) {
					w.Error(err)
				}
			})
		}
		takers.Wait()
		w.assert(taken.Load() == 1, taken.Load())
		w.finds(read(tasks))
	}},
	{11, "any client reads a write that has returned", func(w *world) {
		other := w.another()
		for n := range 10 {
			w.do(task(n))
			other.finds(read(numbered(n)), n)
		}
	}},
	{12, "a wait ends with a match or with the timeout", func(w *world) {
		reader, taker := w.blocks(read(tasks)), w.blocks(take(tasks))
		w.do(task(1))
		taker.returns(1)
		reader.returns(1)
		began := w.clock()
		w.findsWithin(brief, take(tasks))
		w.assert(w.clock().Sub(began) >= brief)
	}},
	{13, "a zero timeout never waits, and a negative one is refused", func(w *world) {
		for _, op := range []space.Op{read(tasks), take(tasks), takeIfExists(tasks), claim(tasks)} {
			w.findsWithin(0, op)
			_, err := w.Do(w.ctx, space.Command{Ops: []space.Op{op}, Wait: -time.Second})
			w.is(err, space.ErrInvalid)
		}
	}},
	{14, "IfExists does not wait when there is no match at all", func(w *world) {
		w.begin().do(task(2))
		w.findsWithin(long, takeIfExists(numbered(1)))
		_, err := space.Read[Task](w.ctx, w, space.Eq("n", 1), space.IfExists(), space.Wait(long))
		w.is(err, space.ErrNotFound)
	}},
	{15, "IfExists waits while a transaction holds every match", func(w *world) {
		w.do(task(1))
		w.begin().do(take(tasks), task(2))
		for n := 1; n <= 2; n++ {
			began := w.clock()
			w.findsWithin(brief, takeIfExists(numbered(n)))
			w.assert(w.clock().Sub(began) >= brief, n)
		}
	}},
	{16, "IfExists stops waiting when the transaction ends", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.do(take(tasks))
		call := w.blocks(takeIfExists(tasks))
		txn.abort()
		call.returns(1)

		w.do(task(2))
		txn = w.begin()
		txn.do(take(tasks))
		call = w.blocks(takeIfExists(tasks))
		txn.commit()
		call.returns()
	}},
	{17, "a waiting IfExists accepts a fresh match", func(w *world) {
		w.begin().do(task(1))
		call := w.blocks(takeIfExists(tasks))
		w.do(task(2))
		call.returns(2)
	}},
	{18, "IfExists never waits for its own transaction", func(w *world) {
		w.do(task(1))
		txn := w.begin()
		txn.finds(take(tasks), 1)
		txn.findsWithin(long, takeIfExists(tasks))
	}},
	{19, "a refusal changes nothing, and unlike in JavaSpaces a lost connection is retried safely", func(w *world) {
		w.do(task(1))
		w.refuses(space.ErrInvalid, take(tasks), leased(2, -1))
		w.refuses(space.ErrTxnEnded, take(tasks), task(2), space.CommitOp{Txn: math.MaxInt64})
		w.finds(take(tasks), 1)

		ctx, stop := context.WithCancel(w.ctx)
		var writer sync.WaitGroup
		var written int64
		writer.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if _, err := space.Write(w.ctx, w, Task{}); err != nil {
					w.Error(err)
				}
				written++
			}
		})
		w.interrupt()
		stop()
		writer.Wait()
		n, err := space.Count[Task](w.ctx, w)
		w.assert(err == nil && n == written, n, written, err)
	}},
	{20, "an entry that cannot be decoded is taken, and returned with the error", func(w *world) {
		w.do(space.WriteOp{Type: "Task", Fields: space.NewFields(space.F("n", "one"), space.F("note", "kept"))})
		type Task struct {
			N    int
			Note string
		}
		got, err := space.Take[Task](w.ctx, w)
		w.is(err, space.ErrInvalid)
		w.assert(got.Value.Note == "kept" && got.Fields.Get("n").Text() == "one", got)
		w.finds(read(tasks))
	}},
}

var batchRules = []rule{
	{54, "a batch is written whole or not at all", func(w *world) {
		for _, bad := range [][]space.WriteOp{nil, {task(1), leased(2, -1)}, {task(1), {Type: "Task", Unique: "u"}, {Type: "Task", Unique: "u"}}} {
			_, err := space.WriteBatch(w.ctx, w, bad)
			w.assert(err != nil, bad)
		}
		ids, err := space.WriteBatch(w.ctx, w, []space.WriteOp{task(1), leased(1, long), task(2)})
		w.check(err)
		for i, e := range w.finds(read(tasks), 1, 1, 2) {
			w.assert(e.ID == ids[i] && e.Expires.IsZero() == (i != 1), e)
		}
	}},
	{55, "a batch take returns distinct matches of any template, without waiting to fill up", func(w *world) {
		w.do(task(1), with("Chore", 2), task(3), with("Other", 4))
		batch := space.TakeOp{Search: space.Search{Templates: []space.Template{tasks, numbered(1), space.Match("Chore")}, Max: 2}}
		w.findsWithin(long, batch, 1, 2)
		w.findsWithin(long, batch, 3)
	}},
	{56, "a batch take waits for the first match", func(w *world) {
		batch := space.TakeOp{Search: space.Search{Templates: []space.Template{tasks, space.Match("Chore")}, Max: 5}}
		w.findsWithin(brief, batch)
		call := w.blocks(batch)
		w.do(with("Chore", 1))
		call.returns(1)
		w.refuses(space.ErrInvalid, space.TakeOp{Search: space.Search{Max: 5}})
		_, err := space.TakeMany[Task](w.ctx, w, 0)
		w.is(err, space.ErrInvalid)
	}},
	{57, "a cursor yields what stays once, and what comes or goes at most once", func(w *world) {
		w.do(task(1), task(2), task(3), task(4), task(5))
		var seen []space.Entry
		for e, err := range space.Scan(w.ctx, w, space.ReadOp{Search: space.Find(tasks, 2)}) {
			w.check(err)
			if seen = append(seen, e); len(seen) == 1 {
				w.do(space.UpdateOp{ID: e.ID, Set: space.NewFields(space.F("seen", true))}, take(numbered(4)), task(6))
			}
		}
		w.are(seen, 1, 2, 3, 5, 6)
	}},
	{58, "a cursor in a transaction locks what it yields, and fails if that ends", func(w *world) {
		w.do(task(1), task(2))
		txn := w.begin()
		var last error
		for _, last = range space.Scan(w.ctx, txn, space.ReadOp{Search: space.Find(tasks, 1)}) {
			if last == nil {
				w.finds(take(numbered(1)))
				txn.abort()
			}
		}
		w.is(last, space.ErrTxnEnded)
		w.finds(take(numbered(1)), 1)
	}},
	{59, "each time that an entry becomes visible is one event", func(w *world) {
		l := w.listen(space.Written|space.Returned|space.Unlocked, tasks, numbered(1))
		w.do(task(1))
		txn := w.begin()
		txn.do(take(tasks))
		txn.abort()
		events := l.hears(1, 1)
		w.assert(events[0].Change.Kind == space.Written && events[1].Change.Kind == space.Returned, events)
	}},
	{60, "the release of the last read lock is an event of its own kind", func(w *world) {
		w.do(task(1))
		available, visible := w.listen(space.Written|space.Returned|space.Unlocked, tasks), w.listen(space.Written|space.Returned, tasks)
		first, second := w.begin(), w.begin()
		first.finds(read(tasks), 1)
		second.finds(read(tasks), 1)
		first.commit()
		available.hears()
		second.abort()
		w.assert(available.hears(1)[0].Change.Kind == space.Unlocked)
		visible.hears()
	}},
}
