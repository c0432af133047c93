package store

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

var chores = space.Match("Chore")

// unheard applies a command whose answer is lost, and returns what abandons it:
// twice, and after a restart.
func (d *driver) unheard(cmd space.Command) (abandon func()) {
	d.submit(cmd)
	seq := d.seq
	d.seq++ // so that no later command confirms it
	d.Store = restored(d.t, saved(d.t, d.Snapshot()))
	return func() {
		d.Store = restored(d.t, saved(d.t, d.Snapshot()))
		for range 2 {
			d.Apply(d.conn, &wire.Request{Kind: wire.Abandon, Seq: seq})
		}
		d.Deliveries()
	}
}

func commandOf(ops ...space.Op) space.Command { return space.Command{Ops: ops, Platform: true} }

func waiting(ops ...space.Op) space.Command { return space.Command{Ops: ops, Wait: space.Forever} }

func TestAnAbandonedCommandLosesAndDuplicatesNothing(t *testing.T) {
	note, later := space.WriteOp{Type: "Note"}, space.Match("Later")
	for name, c := range map[string]struct {
		cmd       space.Command
		meanwhile space.Op
		want      string
	}{
		"two takes":               {commandOf(takeOne(jobs), takeOne(chores)), nil, "Job Chore"},
		"a take and a count":      {commandOf(takeOne(jobs), countOf()), nil, "Job Chore"},
		"a read of what has gone": {commandOf(space.ReadOp{Search: space.Find(chores, 1)}, takeOne(jobs)), takeOne(chores), "Job"},
		"a move":                  {commandOf(takeOne(jobs), note), nil, "Chore Note"},
		"a move, write first":     {commandOf(note, takeOne(jobs)), nil, "Chore Note"},
		"a claim and a write":     {commandOf(space.ClaimOp{Search: space.Find(jobs, 1)}, note), nil, "Job Chore Note"},
		"a request and its reply": {waiting(note, takeOne(jobs)), nil, "Job Chore Note"},
		"a move, then a wait":     {waiting(takeOne(jobs), note, takeOne(later)), space.WriteOp{Type: "Later"}, "Chore Note Later"},
		"a take, still waiting":   {waiting(takeOne(jobs), takeOne(later)), nil, "Job Chore"},
		"a take, then served":     {waiting(takeOne(jobs), takeOne(later)), space.WriteOp{Type: "Later"}, "Job Chore Later"},
		"a take with a receipt":   {space.Command{Ops: []space.Op{takeOne(jobs)}, IdempotencyKey: "k"}, nil, "Chore"},
	} {
		d := newDriver(t)
		d.do(job(1), space.WriteOp{Type: "Chore"})
		abandon := d.unheard(c.cmd)
		if c.meanwhile != nil {
			d.do(c.meanwhile)
		}
		abandon()
		var types []string
		for _, e := range d.read(space.Template{}, space.Ready) {
			types = append(types, e.Type)
		}
		if got := strings.Join(types, " "); got != c.want {
			t.Errorf("%s leaves %s, want %s", name, got, c.want)
		}
		checkAccounts(t, d.Store)
	}
}

func TestAnAbandonedTakeReturnsEachCopyToItsOwnQueue(t *testing.T) {
	d := newDriver(t)
	subscribe := func(name string) space.Op { return space.SubscribeOp{Name: name, Templates: []space.Template{jobs}} }
	queues := []space.Template{{Queue: "a"}, {Queue: "b"}, {Queue: "remade"}}
	d.do(subscribe("a"), subscribe("b"), subscribe("remade"), job(1))
	was := slices.Concat(d.read(queues[0], space.Ready), d.read(queues[1], space.Ready))
	abandon := d.unheard(commandOf(space.TakeOp{Search: space.Search{Templates: queues, Max: 3}}))
	d.do(space.UnsubscribeOp{Name: "remade"}, subscribe("remade"))
	abandon()
	for i, e := range was {
		if back := d.read(queues[i], space.Ready); len(back) != 1 || back[0].Printed() != e.Printed() || back[0].Change != e.Change {
			t.Errorf("%+v came back as %+v", e, back)
		}
	}
	d.has(queues[2], space.AnyStatus)
	d.has(jobs, space.AnyStatus, 1)
	checkAccounts(t, d.Store)
}

func TestAnAbandonedTakeReturnsAPlatformEntryUnlessItIsOutdated(t *testing.T) {
	d := newDriver(t)
	d.put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 1e6})
	take := commandOf(takeOne(space.Match(space.SettingEntries)))
	if d.unheard(take)(); d.Stats().Quota != 1e6 {
		t.Errorf("the quota is %d", d.Stats().Quota)
	}
	abandon := d.unheard(take)
	d.put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 2e6})
	if abandon(); d.Stats().Quota != 2e6 {
		t.Errorf("the quota went back to %d", d.Stats().Quota)
	}

	d.put("A", space.Type{Name: "A", Extends: "B"})
	abandon = d.unheard(commandOf(takeOne(space.Match(space.TypeEntries))))
	d.put("B", space.Type{Name: "B", Extends: "A"})
	if abandon(); len(d.catalog.types) != 1 {
		t.Errorf("the types are %v", d.catalog.types)
	}
	checkAccounts(t, d.Store)
}

func TestAnEntryWhoseUniqueValueWasReusedReturnsDead(t *testing.T) {
	d := newDriver(t)
	nightly := space.WriteOp{Type: "Job", Unique: "nightly"}
	first := d.do(nightly).ID
	abandon := d.unheard(commandOf(takeOne(jobs)))
	second := d.do(nightly).ID
	abandon()
	d.has(jobs, space.Ready, second)
	d.has(jobs, space.Dead, first)
	checkAccounts(t, d.Store)
}

func TestATransactionCannotCommitATakeThatWasAbandoned(t *testing.T) {
	d := newDriver(t)
	id, txn := d.do(job(1)).ID, d.do(space.BeginOp{}).Txn
	d.unheard(space.Command{Ops: []space.Op{takeOne(jobs)}, Txn: txn})()
	d.refuses(space.ErrTxnEnded, "not open", space.CommitOp{Txn: txn})
	d.has(jobs, space.Ready, id)
}

func TestAnEntryWhoseLeaseRanOutWhileItWasAwayGoesToNoTaker(t *testing.T) {
	d := newDriver(t)
	d.do(space.SubscribeOp{Name: "q", Templates: []space.Template{jobs}, On: space.Expired}, space.WriteOp{Type: "Job", TTL: time.Second})
	abandon := d.unheard(commandOf(takeOne(jobs)))
	d.pass(time.Minute)
	d.submit(waiting(takeOne(jobs)))
	abandon()
	if stats := d.Stats(); stats.Waiting != 1 || stats.Taken != 0 || stats.Expired != 1 {
		t.Errorf("%d calls wait, %d entries were taken and %d expired", stats.Waiting, stats.Taken, stats.Expired)
	}
	if heard := d.read(space.Template{Queue: "q"}, space.Ready); len(heard) != 1 {
		t.Errorf("a subscriber heard of %d expiries", len(heard))
	}
	checkAccounts(t, d.Store)
}
