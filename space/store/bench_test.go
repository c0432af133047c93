package store

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// These benchmarks run at two sizes, so that a cost that grows with the space
// shows as a ratio.
var sizes = []int{1000, 1_000_000}

const batch = 100

var payload = space.F("payload", make([]byte, 180))

func job(n int) space.WriteOp {
	return space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("n", n), payload)}
}

func takeOne(t space.Template) space.TakeOp { return space.TakeOp{Search: space.Find(t, 1)} }

func (d *driver) load(n int, op func(i int) space.WriteOp) {
	for first := 0; first < n; first += 1000 {
		ops := make([]space.Op, min(1000, n-first))
		for i := range ops {
			ops[i] = op(first + i)
		}
		d.do(ops...)
	}
}

// one applies a search that must find exactly one entry.
func (d *driver) one(op space.Op) space.Entry {
	entries := d.do(op).Entries
	if len(entries) != 1 {
		d.t.Fatalf("%v found %d entries", op, len(entries))
	}
	return entries[0]
}

// atSizes times the step that setup returns, once indexes have been built.
func atSizes(b *testing.B, sizes []int, setup func(d *driver, n int) (step func(i int))) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			step, i := setup(newDriver(b), n), 0
			for ; i < 4; i++ {
				step(i)
			}
			for runtime.GC(); b.Loop(); i++ {
				step(i)
			}
		})
	}
}

// takeByField takes a scattered entry by its number, and writes it again.
func takeByField(d *driver, n int) func(int) {
	d.load(n, job)
	return func(i int) {
		which := i * 7919 % n
		d.one(takeOne(space.Match("Job", space.Eq("n", which))))
		d.do(job(which))
	}
}

func BenchmarkTakeByField(b *testing.B) { atSizes(b, sizes, takeByField) }

func BenchmarkTakeByFieldWithBlockedCallers(b *testing.B) {
	atSizes(b, sizes, func(d *driver, n int) func(int) {
		txn := d.do(space.BeginOp{}).Txn
		for i := range 10_000 {
			d.submit(space.Command{Wait: space.Forever, Txn: txn * space.Txn(i%2), Ops: []space.Op{takeOne(space.Match("Job", space.Eq("n", -1-i)))}})
		}
		return takeByField(d, n)
	})
}

func BenchmarkServeBlockedCallers(b *testing.B) {
	atSizes(b, []int{10, 10_000}, func(d *driver, n int) func(int) {
		wait := space.Command{Wait: space.Forever, Ops: []space.Op{space.ClaimOp{Search: space.Find(space.Match("Job"), 1)}}}
		for range n {
			d.submit(wait)
		}
		return func(i int) {
			keyed := job(i)
			keyed.Key = "k"
			served := d.submit(space.Command{Ops: []space.Op{keyed}})[1]
			d.do(space.CompleteOp{Claim: served.Reply.Last().Entries[0].Claim()})
			d.submit(wait)
		}
	})
}

func BenchmarkTakeByRange(b *testing.B) {
	atSizes(b, sizes, func(d *driver, n int) func(int) {
		d.load(n, job)
		return func(int) {
			d.one(takeOne(space.Match("Job", space.Ge("n", n-10))))
			d.do(job(n))
		}
	})
}

func BenchmarkTakeByChangingRange(b *testing.B) {
	atSizes(b, sizes, func(d *driver, n int) func(int) {
		d.load(n, job)
		step := func(i int) {
			which := i * 618_033 % n
			d.one(takeOne(space.Match("Job", space.Ge("n", which), space.Lt("n", which+1))))
			d.do(job(which))
		}
		for i := range 20 {
			step(i)
		}
		return step
	})
}

func BenchmarkTakeAmongTypes(b *testing.B) {
	atSizes(b, []int{1, 1000}, func(d *driver, n int) func(int) {
		typed := func(i int) space.WriteOp { return space.WriteOp{Type: fmt.Sprint("T", i%n), Fields: job(i).Fields} }
		d.load(100_000, typed)
		return func(i int) {
			d.one(takeOne(space.Match(typed(i).Type)))
			d.do(typed(i))
		}
	})
}

func BenchmarkReadAPageOfAllTypes(b *testing.B) {
	atSizes(b, []int{1, 1000}, func(d *driver, n int) func(int) {
		d.load(200_000, func(i int) space.WriteOp { return space.WriteOp{Type: fmt.Sprint("T", i%n)} })
		return func(int) { d.do(space.ReadOp{Search: space.Find(space.Template{}, 2048)}) }
	})
}

// Half of the keys are held throughout, each with a line behind it.
func BenchmarkClaimAmongKeys(b *testing.B) {
	atSizes(b, []int{100, 100_000}, func(d *driver, n int) func(int) {
		keyed := func(key string) space.WriteOp { return space.WriteOp{Type: "Job", Key: key} }
		d.load(3*n, func(i int) space.WriteOp { return keyed(fmt.Sprint(i % n)) })
		d.do(space.ClaimOp{Search: space.Find(space.Match("Job"), n/2)})
		return func(int) {
			e := d.one(space.ClaimOp{Search: space.Find(space.Match("Job"), 1)})
			d.do(space.CompleteOp{Claim: e.Claim()}, keyed(e.Key))
		}
	})
}

func BenchmarkTakeAmongDelayed(b *testing.B) {
	atSizes(b, sizes, func(d *driver, n int) func(int) {
		delayed := func(seconds int) space.WriteOp {
			return space.WriteOp{Type: "Job", Delay: time.Duration(seconds) * time.Second}
		}
		d.load(n, func(i int) space.WriteOp { return delayed(1 + i) })
		return func(int) {
			d.pass(time.Second)
			d.one(takeOne(space.Match("Job")))
			d.do(delayed(n))
		}
	})
}

func BenchmarkWriteAmongSubscriptions(b *testing.B) {
	atSizes(b, []int{1, 1000}, func(d *driver, n int) func(int) {
		for i := range n {
			d.do(space.SubscribeOp{Name: fmt.Sprint(i), Templates: []space.Template{space.Match("Job", space.Eq("n", i))}})
		}
		return func(i int) {
			d.do(job(i%n), takeOne(space.Match("Job")))
			d.one(takeOne(space.Template{Queue: fmt.Sprint(i % n)}))
		}
	})
}

// One transaction that has written n entries goes on writing and taking.
func BenchmarkLongTransaction(b *testing.B) {
	atSizes(b, []int{100, 100_000}, func(d *driver, n int) func(int) {
		txn := d.do(space.BeginOp{}).Txn
		d.must(space.Command{Txn: txn, Ops: slices.Repeat([]space.Op{job(0)}, n)})
		return func(i int) { d.must(space.Command{Txn: txn, Ops: []space.Op{job(i), takeOne(space.Match("Job"))}}) }
	})
}

func BenchmarkShortTransactions(b *testing.B) {
	atSizes(b, []int{1, 10_000}, func(d *driver, open int) func(int) {
		step := func(i int) space.Txn {
			txn := d.do(space.BeginOp{}).Txn
			d.must(space.Command{Txn: txn, Ops: []space.Op{takeOne(space.Match("Job")), job(i)}})
			return txn
		}
		d.load(2*open, job)
		for i := range open {
			step(i)
		}
		return func(i int) { d.do(space.CommitOp{Txn: step(i)}) }
	})
}

// overWire applies a command as a node and its client would, codec and all.
func (d *driver) overWire(frame *[]byte, cmd space.Command) (replies []space.Reply) {
	carry := func(from, to wire.Message) {
		*frame = wire.AppendFrame((*frame)[:0], from)
		if err := wire.Decode(slices.Clone((*frame)[len(wire.Ping):]), to); err != nil {
			d.t.Fatal(err)
		}
	}
	var req wire.Request
	d.seq++
	carry(&wire.Request{Seq: d.seq, Confirmed: []uint64{d.seq - 1}, Command: cmd}, &req)
	if err := req.Command.Validate(); err != nil {
		d.t.Fatal(err)
	}
	d.Apply(d.conn, &req)
	for _, delivery := range d.Deliveries() {
		var response wire.Response
		if carry(&delivery.Response, &response); response.Err != nil {
			d.t.Fatal(response.Err)
		}
		replies = append(replies, response.Reply)
	}
	return replies
}

func BenchmarkPairBySize(b *testing.B) {
	atSizes(b, []int{20, 500 << 10}, func(d *driver, size int) func(int) {
		var frame []byte
		write := space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("text", strings.Repeat("x", size)))}
		return func(int) {
			d.overWire(&frame, space.Command{Ops: []space.Op{write}})
			d.overWire(&frame, space.Command{Ops: []space.Op{takeOne(space.Match("Job"))}})
		}
	})
}

// BenchmarkOrders passes a batch of 100 orders through three steps, as `space
// bench orders` does, without the network and the log.
func BenchmarkOrders(b *testing.B) {
	b.ReportAllocs()
	d, states := newDriver(b), []string{"NEW", "PENDING", "OPEN", "CLOSED"}
	var frame []byte
	in := func(state string) space.Search {
		return space.Find(space.Match("Order", space.Eq("state", state)), batch)
	}
	for b.Loop() {
		ops := make([]space.Op, batch)
		for i := range ops {
			ops[i] = space.WriteOp{Type: "Order", Fields: space.NewFields(space.F("state", "NEW"), payload)}
		}
		for stage, state := range states {
			var next space.Op = space.ClaimOp{Search: in(state), Worker: state}
			if state == "CLOSED" {
				next = space.TakeOp{Search: in(state)}
			}
			d.overWire(&frame, space.Command{Ops: []space.Op{next}, Wait: space.Forever})
			served := d.overWire(&frame, space.Command{Ops: ops})[1].Last().Entries
			for i := 0; i < batch && state != "CLOSED"; i++ {
				ops[i] = space.AdvanceOp{Claim: served[i].Claim(), Set: space.NewFields(space.F("state", states[stage+1]), payload)}
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/order")
}

// BenchmarkQueue has a subscription consume events, and a reader follow it.
func BenchmarkQueue(b *testing.B) {
	b.ReportAllocs()
	d := newDriver(b)
	d.do(space.SubscribeOp{Name: "q", Templates: []space.Template{space.Match("Job")}, Durable: true, Consume: true})
	writes := space.Command{Ops: slices.Repeat([]space.Op{job(1)}, 1000)}
	var frame []byte
	var cursor space.Position
	for b.Loop() {
		d.overWire(&frame, writes)
		read := space.ReadOp{Search: space.Find(space.Template{Queue: "q"}, 1000), After: cursor}
		events := d.overWire(&frame, space.Command{Ops: []space.Op{space.TrimOp{Queue: "q", Through: cursor}, read}})[0].Last().Entries
		cursor = events[999].Position()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*1000), "ns/event")
}

// BenchmarkMillion shows what 1,000,000 entries of 200 bytes and an index hold,
// how long a snapshot stops the store, and how long a restart reads it for.
func BenchmarkMillion(b *testing.B) {
	d := newDriver(b)
	takeByField(d, 1_000_000)(0)
	b.Run("snapshot", func(b *testing.B) {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		for b.Loop() {
			d.Snapshot()
		}
		b.ReportMetric(float64(memory.HeapInuse)/1e6, "MB-of-heap")
	})
	b.Run("restore", func(b *testing.B) {
		state := saved(b, d.Snapshot())
		for b.Loop() {
			if _, err := Restore(bytes.NewReader(state)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
