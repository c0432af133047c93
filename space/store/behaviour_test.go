package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

var jobs = space.Match("Job")

func (d *driver) refuses(code space.Code, text string, ops ...space.Op) {
	d.t.Helper()
	if err := d.submit(space.Command{Ops: ops})[0].Err; err == nil || !errors.Is(err, code) || !strings.Contains(err.Message, text) {
		d.t.Errorf("the error is %v; want %q with %q", err, code, text)
	}
}

func (d *driver) read(t space.Template, status space.Status) []space.Entry {
	return d.do(space.ReadOp{Search: space.Find(t, 100), Status: status, Trail: true}).Entries
}

func (d *driver) has(t space.Template, status space.Status, want ...space.ID) {
	d.t.Helper()
	if got := idsOf(d.read(t, status)); !slices.Equal(got, want) {
		d.t.Errorf("%s %s finds %v, want %v", status, t, got, want)
	}
}

func (d *driver) put(unique string, v space.Typed) {
	fields, err := space.Marshal(v)
	if err != nil {
		d.t.Fatal(err)
	}
	d.must(space.Command{Ops: []space.Op{space.WriteOp{Type: v.EntryType(), Fields: fields, Unique: unique, Replace: true}}, Platform: true})
}

// reconnect replaces the connection, and returns the session that it gets.
func (d *driver) reconnect(session uint64) uint64 {
	d.conn = max(d.conn+1, FirstConn(d.term))
	d.Deliveries()
	d.Apply(d.conn, &wire.Request{Kind: wire.Attach, Session: session})
	return d.Deliveries()[0].Session
}

func TestAnEntryThatKeepsFailingDiesWithItsErrors(t *testing.T) {
	d := newDriver(t)
	id := d.do(space.WriteOp{Type: "Job", Unique: "nightly"}).ID
	claim := space.ClaimOp{Search: space.Find(jobs, 1), Attempts: 2, Worker: "w"}
	released := d.one(claim)
	d.do(space.ReleaseOp{Claim: released.Claim()})
	failed := d.one(claim)
	d.do(space.FailOp{Claim: failed.Claim(), Error: "no stock", Backoff: time.Minute})
	d.has(jobs, space.BackingOff, id)
	d.pass(time.Minute)
	d.one(claim)
	d.pass(space.DefaultLease)
	dead := d.read(jobs, space.Dead)
	if len(dead) != 1 || len(dead[0].Trail) != 2 || dead[0].Trail[0].Error != "no stock" || !strings.Contains(dead[0].Trail[1].Error, "lapsed") {
		t.Fatalf("the dead are %+v", dead)
	}

	successor := d.do(space.WriteOp{Type: "Job", Unique: "nightly"}).ID
	d.refuses(space.ErrExists, "nightly", space.ReviveOp{ID: id})
	d.do(space.CancelOp{ID: successor}, space.ReviveOp{ID: id})
	if e := d.one(claim); e.ID != id || e.Attempt != 1 {
		t.Errorf("it comes back as %+v", e)
	}
}

func TestALapsedBatchIsRetriedSinglyAndKillsNobody(t *testing.T) {
	d := newDriver(t)
	d.do(job(1), job(2), job(3))
	claim := space.ClaimOp{Search: space.Find(jobs, 10), Attempts: 1}
	d.do(claim)
	d.pass(space.DefaultLease)
	d.one(claim)
	d.pass(space.DefaultLease)
	d.has(jobs, space.Dead, 1)
	d.has(jobs, space.Ready, 2, 3)
}

func TestALimitIsFreedByAnyOfTheWorkersClaims(t *testing.T) {
	d := newDriver(t)
	d.do(job(1), space.WriteOp{Type: "Chore"})
	earlier := d.one(space.ClaimOp{Search: space.Find(jobs, 1), Worker: "w"})
	limited := space.ClaimOp{Search: space.Find(space.Match("Chore"), 1), Worker: "w", Limit: 1}
	if out := d.submit(space.Command{Ops: []space.Op{limited}, Wait: time.Hour}); len(out) > 0 {
		t.Fatalf("a claim over the limit got %+v", out)
	}
	if out := d.submit(space.Command{Ops: []space.Op{space.CompleteOp{Claim: earlier.Claim()}}}); len(out) != 2 {
		t.Errorf("completing delivered %+v", out)
	}
}

func TestDeclaredKeysAndUniqueValuesFollowTheirFields(t *testing.T) {
	d := newDriver(t)
	d.put("Job", space.Type{Name: "Job", Key: "n", Unique: "n"})
	first, _ := d.do(job(1)).ID, d.do(job(2))
	d.refuses(space.ErrExists, `"2"`, space.UpdateOp{ID: first, Set: job(2).Fields})
	d.do(space.UpdateOp{ID: first, Set: job(3).Fields}, job(1))
	if e := d.read(space.Template{Type: "Job", Unique: "3"}, space.Ready); len(e) != 1 || e[0].ID != first || e[0].Key != "3" {
		t.Errorf("got %+v", e)
	}
}

func TestAFullSpaceRefusesOnlyProducers(t *testing.T) {
	for name, fill := range map[string]func(d *driver){
		"Job holds": func(d *driver) { d.put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 1000}) },
		"disk":      func(d *driver) { d.RefuseGrowth(space.ErrFull.Errorf("the disk is full")) },
		"subscription slow": func(d *driver) {
			d.do(space.SubscribeOp{Name: "slow", Templates: []space.Template{jobs}, Durable: true, Existing: true, MaxBytes: 500})
			d.do(space.WriteOp{Type: "Unwatched"})
		},
	} {
		d := newDriver(t)
		d.do(job(1), job(2), job(3))
		fill(d)
		d.refuses(space.ErrFull, name, job(4))
		e := d.one(space.ClaimOp{Search: space.Find(jobs, 1)})
		d.do(space.CompleteOp{Claim: e.Claim()}, job(5), takeOne(jobs))
		d.put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 1e9})
	}
}

func TestASubscriptionCopiesEachChangeOnce(t *testing.T) {
	d := newDriver(t)
	small := space.Match("Job", space.Lt("n", 10))
	d.do(job(1), space.SubscribeOp{Name: "q", Templates: []space.Template{small}, On: space.Arrivals | space.Left | space.Removals, Existing: true})
	for _, n := range []int{2, 20, 30, 3} {
		d.do(space.UpdateOp{ID: 1, Set: job(n).Fields})
	}
	d.do(space.ExtendOp{ID: 1, TTL: time.Second})
	d.pass(time.Second)
	for i := range 3000 { // enough types to sweep away the empty table of Job
		d.do(space.WriteOp{Type: strings.Repeat("T", 1+i%500) + string(rune('a'+i/500))})
	}
	var kinds []string
	for _, e := range d.read(space.Template{Queue: "q", Type: "Job"}, space.Ready) {
		kinds = append(kinds, e.Change.Kind.String())
	}
	if got := strings.Join(kinds, " "); got != "written updated left entered expired" {
		t.Errorf("the changes are %s", got)
	}
}

func TestSendReachesOneQueueUpToItsCap(t *testing.T) {
	d := newDriver(t)
	d.do(space.SubscribeOp{Name: "link", Durable: true, MaxBytes: 1}, space.SubscribeOp{Name: "all", Templates: []space.Template{{}}})
	send := space.SendOp{Queue: "link", Type: "Job"}
	d.refuses(space.ErrFull, "link", send, send)
	d.do(send)
	if e := d.one(takeOne(space.Template{Queue: "link"})); e.Change.Seq != 1 || e.Type != "Job" {
		t.Errorf("got %+v", e)
	}
	d.has(space.Template{}, space.AnyStatus)
	d.has(space.Template{Queue: "all"}, space.AnyStatus)
}

func TestARepeatedRequestIsAnsweredAndNotApplied(t *testing.T) {
	d := newDriver(t)
	session := d.byConn[d.conn].id
	first := d.do(job(1)).ID
	d.Store = restored(t, saved(t, d.Snapshot()))
	d.Elect(2, d.now)
	if d.reconnect(session) != session {
		t.Fatal("the session was lost")
	}
	if d.seq--; d.do(job(1)).ID != first {
		t.Error("the write was applied again")
	}
	d.Apply(d.conn, &wire.Request{Kind: wire.Detach})
	if d.pass(time.Hour); d.reconnect(session) == session {
		t.Error("a session outlived its lease")
	}
}

func TestAnAbandonedTakeReturnsItsEntryAsItWas(t *testing.T) {
	d := newDriver(t)
	d.do(space.WriteOp{Type: "Job", Key: "k", Priority: 2, TTL: time.Hour, Ephemeral: true})
	taken := d.one(takeOne(jobs))
	for range 2 {
		d.Apply(d.conn, &wire.Request{Kind: wire.Abandon, Seq: d.seq})
	}
	if back := d.read(jobs, space.Ready); len(back) != 1 || back[0].Printed() != taken.Printed() {
		t.Errorf("%+v came back as %+v", taken, back)
	}
	d.Store = restored(t, saved(t, d.Snapshot()))
	d.Apply(d.conn, &wire.Request{Kind: wire.Close})
	d.reconnect(0)
	d.has(jobs, space.AnyStatus)
}

func TestAnElectionSparesClaimsButNotLeases(t *testing.T) {
	d := newDriver(t)
	d.do(job(1), space.WriteOp{Type: "Job", TTL: time.Minute})
	d.one(space.ClaimOp{Search: space.Find(jobs, 1)})
	d.Elect(2, Stamp{d.now.Clock.Add(time.Hour), d.now.Wall})
	d.reconnect(0)
	d.has(jobs, space.Claimed|space.Ready, 1)
	d.has(jobs, space.Claimed, 1)
	d.pass(space.DefaultLease)
	d.has(jobs, space.Ready, 1)
}

func TestBlockedCallsAreCapped(t *testing.T) {
	d := newDriver(t)
	for range space.MaxBlocked {
		d.submit(space.Command{Ops: []space.Op{takeOne(jobs)}, Wait: space.Forever})
	}
	out := d.submit(space.Command{Ops: []space.Op{space.WriteOp{Type: "Chore"}, takeOne(jobs)}, Wait: space.Forever})
	if len(out) != 1 || out[0].Err == nil || out[0].Err.Code != space.ErrFull {
		t.Errorf("one more is answered with %+v", out)
	}
	d.has(space.Template{}, space.AnyStatus)
}

func TestATransactionsWritesAreDatedByItsCommit(t *testing.T) {
	d := newDriver(t)
	txn := d.do(space.BeginOp{}).Txn
	d.must(space.Command{Ops: []space.Op{numbered(0)}, Txn: txn})
	d.pass(time.Second)
	d.do(space.CommitOp{Txn: txn})
	if e := d.read(jobs, space.Ready)[0]; !e.Time.Equal(d.wallTime()) {
		t.Errorf("the entry's time is %v, and the commit's %v", e.Time, d.wallTime())
	}
}

// If its sessions lived on to the next command, a snapshot cut there would
// restore a store in which they never end.
func TestATokenThatAWaiterTakesIsRevokedAtOnce(t *testing.T) {
	d := newDriver(t)
	d.put("old", space.Token{Name: "old", Digest: "d"})
	d.Apply(d.conn+1, &wire.Request{Kind: wire.Attach, Digest: "d"})
	retired := space.Match(space.TokenEntries, space.Eq("roles", space.List(space.String("retired"))))
	d.submit(space.Command{Ops: []space.Op{takeOne(retired)}, Wait: space.Forever, Platform: true})
	d.put("old", space.Token{Name: "old", Digest: "d", Roles: []string{"retired"}})
	if len(d.sessions) != 1 {
		t.Errorf("there are %d sessions", len(d.sessions))
	}
}

func TestAWriteThatWouldExpireDuringItsDelayIsRefused(t *testing.T) {
	d := newDriver(t)
	d.put("Job", space.Type{Name: "Job", TTL: time.Hour})
	d.refuses(space.ErrInvalid, "expire unseen", space.WriteOp{Type: "Job", Delay: time.Hour})
	d.do(space.WriteOp{Type: "Job", Delay: time.Hour, TTL: 2 * time.Hour})
}
