//go:build unix

package faults

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// withWriters runs harm while callers write, and checks that each write was
// confirmed without an error and is there once.
func withWriters(r *rig, harm func()) {
	l := &load{rig: r}
	r.t.Cleanup(l.stop)
	var numbers atomic.Int64
	for range 8 {
		l.repeat(time.Millisecond, func(c *caller) {
			if _, ok := c.do(command(must(space.NewWrite(Job{Number: int(numbers.Add(1))})))); !ok {
				r.t.Error("a write was refused")
			}
		})
	}
	r.await("some writes", func() bool { return l.calls.Load() > 500 })
	harm()
	r.heal()
	l.stop()
	stored, distinct := valuesOf[Job](r.drain(r.dial(), space.Match("Job"))), map[int]bool{}
	for _, job := range stored {
		distinct[job.Number] = true
	}
	if want := int(numbers.Load()); len(stored) != want || len(distinct) != want {
		r.t.Errorf("%d writes were confirmed, and the space has %d, of which %d differ", want, len(stored), len(distinct))
	}
}

func TestConfirmedWritesSurviveAPowerCutOfAllNodes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	withWriters(r, func() { cutPower(0, r.nodes...) })
}

func TestAWriteIsNotConfirmedBeforeTheLeaderHasSyncedIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.dial()
	r.loseUnsyncedAppend(func() { must(space.Write(t.Context(), s, Job{})) })
	if n := must(space.Count[Job](t.Context(), s)); n != 1 {
		t.Errorf("a write was confirmed, and the space has %d", n)
	}
}

func TestRollingRestartGivesClientsNoError(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	withWriters(r, r.restartEach)
}

func TestNoEntryHasTwoLiveClaimsAcrossLeaderKills(t *testing.T) {
	t.Parallel()
	const entries, takers, states = 10_000, 50, 2
	type Parcel struct{ Number, State int }
	r := newRig(t)
	parcels := make([]Parcel, entries)
	for i := range parcels {
		parcels[i].Number = i
	}
	s := r.dial()
	must(space.WriteMany(t.Context(), s, parcels))

	// The lease outlasts the test, so a second claim in one state would overlap the first.
	var claims, advances [entries][states]atomic.Int32
	var advanced atomic.Int64
	l := &load{rig: r}
	t.Cleanup(l.stop)
	for range takers {
		l.repeat(0, func(c *caller) {
			claim := space.ClaimOp{Search: space.Find(space.Match("Parcel", space.Lt("state", states)), 4), Lease: time.Hour}
			reply, ok := c.do(space.Command{Ops: []space.Op{claim}, Wait: 50 * time.Millisecond})
			if !ok || len(reply.Last().Entries) == 0 {
				return
			}
			var steps []space.Op
			held := must(space.Items[Parcel](reply.Last().Entries))
			for _, p := range held {
				claims[p.Value.Number][p.Value.State].Add(1)
				steps = append(steps, space.AdvanceOp{Claim: claimOf(p.Entry), Set: must(space.Marshal(Parcel{p.Value.Number, p.Value.State + 1}))})
			}
			if _, ok := c.do(command(steps...)); ok {
				for _, p := range held {
					advances[p.Value.Number][p.Value.State].Add(1)
					advanced.Add(1)
				}
			}
		})
	}
	for quarter := int64(1); quarter <= 4; quarter++ {
		r.await("the takers", func() bool { return advanced.Load() >= quarter*entries*states/4 || l.stopped.Load() })
		if quarter < 4 {
			r.leader().stop(syscall.SIGKILL)
			r.heal()
		}
	}
	l.stop()
	for number := range entries {
		for state := range states {
			if c, a := claims[number][state].Load(), advances[number][state].Load(); c != 1 || a != 1 {
				t.Fatalf("in state %d, parcel %d was claimed %d times and advanced %d times", state, number, c, a)
			}
		}
	}
	if n := must(space.Count[Parcel](t.Context(), s, space.Eq("state", states))); n != entries {
		t.Errorf("%d parcels are in the last state, not %d", n, entries)
	}
}

func TestClockJumpsNeitherFreezeTimeNorExpireLeases(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s := t.Context(), r.dial()
	must(space.WriteMany(ctx, s, make([]Job, 100), space.TTL(30*time.Minute)))
	held := must(space.ClaimMany[Job](ctx, s, 100, space.Lease(30*time.Minute)))

	last, began := must(space.Do(ctx, s, space.TickOp{})).Clock, time.Now()
	check := func(when string) {
		t.Helper()
		must(space.Write(ctx, s, Tick{}, space.Delay(50*time.Millisecond)))
		if _, err := space.Take[Tick](ctx, s, space.Wait(time.Minute)); err != nil {
			t.Fatalf("%s, a delay did not end: %v", when, err)
		}
		now := must(space.Do(ctx, s, space.TickOp{})).Clock
		if passed := now.Sub(last); passed < 50*time.Millisecond || passed > time.Since(began)+time.Minute {
			t.Fatalf("%s, the space's time moved by %v", when, passed)
		}
		last = now
		if n := must(space.Do(ctx, s, space.CountOp{Templates: []space.Template{space.Match("Job")}, Status: space.Claimed})).Last().Count; n != 100 {
			t.Fatalf("%s, %d claims of 100 are left", when, n)
		}
	}
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		leader := r.leader()
		leader.setClock(skew)
		r.await("the jump to show", func() bool {
			must(space.Write(ctx, s, Tally{}))
			return (time.Until(must(space.Take[Tally](ctx, s)).Time) - skew).Abs() < 10*time.Minute
		})
		check("after the leader's clock jumped by " + skew.String())
		for _, n := range r.others(leader) {
			n.setClock(-skew)
		}
		leader.stop(syscall.SIGKILL)
		check("under a new leader whose clock is off by " + (-skew).String())
		r.heal()
		r.settle()
	}
	for _, job := range held {
		must(space.Do(ctx, s, space.CompleteOp{Claim: claimOf(job.Entry)}))
	}
}

func TestFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s, written := t.Context(), r.dial(), 0
	write := func() error {
		_, err := space.Write(ctx, s, Job{})
		if err == nil {
			written++
		} else if !errors.Is(err, space.ErrFull) || !strings.Contains(err.Error(), "disk") {
			t.Fatalf("a write got %v", err)
		}
		return err
	}
	r.check(write())
	tellAll := func(order string) {
		for _, n := range r.nodes {
			n.tell(order)
		}
	}
	tellAll("room 100000")
	r.await("a write to be refused", func() bool { return write() != nil })
	must(space.Take[Job](ctx, s))

	// Reads and takes are logged too, and use up the very last of the room.
	tellAll("room 0")
	var filling sync.WaitGroup
	defer filling.Wait()
	var stuck atomic.Bool
	defer stuck.Store(true)
	filling.Go(func() {
		for !stuck.Load() && ctx.Err() == nil {
			if _, err := space.Take[Job](ctx, s, space.Eq("padding", strings.Repeat("x", 20_000))); !errors.Is(err, space.ErrNotFound) {
				t.Errorf("a take got %v", err)
				return
			}
		}
	})
	r.await("a node to run out of room", func() bool {
		return strings.Contains(r.nodes[0].log()+r.nodes[1].log()+r.nodes[2].log(), "no space left on device")
	})
	stuck.Store(true)
	r.heal()
	r.await("writes to resume", func() bool { return write() == nil })
	if n := must(space.Count[Job](ctx, s)); n != int64(written-1) {
		t.Errorf("the space has %d jobs, not %d", n, written-1)
	}
}

// BenchmarkFailover times a write that is made as the leader is killed.
func BenchmarkFailover(b *testing.B) {
	r := startRig(b, normalProgram)
	s := r.dial()
	var total, worst time.Duration
	for b.Loop() {
		leader := r.leader()
		start := time.Now()
		leader.stop(syscall.SIGKILL)
		must(space.Write(b.Context(), s, Job{}))
		total, worst = total+time.Since(start), max(worst, time.Since(start))
		r.heal()
		r.settle()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()/float64(b.N), "mean-s")
	b.ReportMetric(worst.Seconds(), "worst-s")
}
