package collection_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/internal/rig"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var platform = rig.Platform{Sections: []descriptor.Section{collection.Section()}, Services: map[string]grid.ServiceFunc{collection.Kind: collection.Run}}

type fixture struct {
	*rig.Rig
	t testing.TB
}

func descriptorOf(collections ...string) string {
	return "name: test\ncollections:\n  " + strings.Join(collections, "\n  ")
}

func start(t testing.TB, collections ...string) fixture {
	f := fixture{platform.Start(t, spacetest.New()), t}
	f.Deploy(descriptorOf(collections...))
	return f
}

// show returns a collection's items, with the values of some fields.
func (f fixture) show(name string, q collection.Query, fields ...string) string {
	f.t.Helper()
	items, err := collection.Read(f.t.Context(), f, name, q)
	f.Must(err)
	var words []string
	for _, item := range items {
		words = append(words, describe(item, fields))
	}
	return strings.Join(words, " ")
}

func describe(item collection.Item, fields []string) string {
	var values []string
	for _, field := range fields {
		values = append(values, item.Fields.Get(field).String())
	}
	return strings.TrimPrefix(item.Key+":"+strings.Join(values, ","), ":")
}

func (f fixture) await(name, want string, fields ...string) {
	f.t.Helper()
	rig.Await(f.Rig, want, func() string { return f.show(name, collection.Query{}, fields...) })
}

// settle waits until a collection's worker has taken all of its queue.
func (f fixture) settle(name string) {
	f.t.Helper()
	rig.Await(f.Rig, 0, func() int64 {
		reply, err := space.Do(f.t.Context(), f, space.CountOp{Templates: []space.Template{{Queue: "test/collection." + name}}})
		f.Must(err)
		return reply.Last().Count
	})
}

// pass moves the clock once the worker is waiting on it. It needs a synctest
// bubble.
func (f fixture) pass(d time.Duration) {
	synctest.Wait()
	f.Advance(d)
}

func numbered(from, to int) (objects []string) {
	for n := from; n <= to; n++ {
		objects = append(objects, fmt.Sprintf(`{"n":%d}`, n))
	}
	return objects
}

func TestAListKeepsItsNewestWithinItsLimits(t *testing.T) {
	f := start(t, `recent: {from: Tick, when: n != 4, max_items: 3, max_age: 1m}`)
	f.Write("Tick", numbered(1, 5)...)
	f.await("recent", "2 3 5", "n")
	f.Advance(40 * time.Second)
	f.Halt()
	f.Write("Tick", `{"n":6}`)
	f.Resume()
	f.await("recent", "3 5 6", "n")
	f.Advance(20 * time.Second)
	if got := f.show("recent", collection.Query{}, "n"); got != "6" {
		t.Errorf("a minute after the first items, the list is %q", got)
	}
	f.Write("Tick", numbered(7, 8)...)
	f.await("recent", "6 7 8", "n")
	if left := f.Entries(space.Match("Tick"), space.Ready); len(left) != 8 {
		t.Errorf("%d of the 8 originals are left", len(left))
	}
}

func TestAMapEvictsWhatHasGoneLongestWithoutAnEntry(t *testing.T) {
	f := start(t, `last: {from: Tick, consume: true, key: id, max_items: 2}`)
	f.Write("Tick", `{"id":"a","n":1}`, `{"id":"b","n":2}`)
	f.await("last", "a:1 b:2", "n")
	f.Advance(time.Second)
	f.Write("Tick", `{"id":"a","n":3}`)
	f.await("last", "a:3 b:2", "n")
	f.Halt()
	f.Resume()
	f.Write("Tick", `{"id":"c","n":4}`)
	f.await("last", "a:3 c:4", "n")
	if left := f.Entries(space.Match("Tick"), space.Ready); len(left) != 0 {
		t.Errorf("%d originals were not consumed", len(left))
	}
}

const debts = `debts:
    from: [Purchase, Payment]
    key: customer
    set: {debt: "(old.debt ?? 0) + (_type == 'Payment' ? -amount : amount)"}
    remove: debt <= 0
  debtors: {parent: debts, where: debt > 150}`

func TestWatchersHearOfInsertionsUpdatesAndRemovals(t *testing.T) {
	f := start(t, debts)
	f.Write("Purchase", `{"customer":"bob","amount":200}`)
	f.await("debts", "bob:200", "debt")
	watches := []struct {
		name     string
		existing bool
		want     string
		*collection.Watcher
	}{
		{name: "debts", want: "inserted ada:100, updated ada:160, updated bob:210, updated ada:60, removed bob:210"},
		{name: "debtors", want: "inserted ada:160, updated bob:210, removed ada:60, removed bob:210"},
		{name: "debtors", existing: true, want: "inserted bob:200, inserted ada:160, updated bob:210, removed ada:60, removed bob:210"},
	}
	for i, w := range watches {
		var err error
		watches[i].Watcher, err = collection.Watch(t.Context(), f, w.name, collection.WatchOptions{Existing: w.existing})
		f.Must(err)
	}
	f.Write("Purchase", `{"customer":"ada","amount":100}`, `{"customer":"ada","amount":60}`, `{"customer":"bob","amount":10}`)
	f.Write("Payment", `{"customer":"ada","amount":100}`, `{"customer":"bob","amount":210}`)
	f.await("debts", "ada:60", "debt")
	for _, w := range watches {
		changes, err := w.Next(t.Context(), 0)
		f.Must(errors.Join(err, w.Close(t.Context())))
		var got []string
		for _, change := range changes {
			got = append(got, string(change.Kind)+" "+describe(change.Item, []string{"debt"}))
		}
		if strings.Join(got, ", ") != w.want {
			t.Errorf("watching %s:\n got %s\nwant %s", w.name, strings.Join(got, ", "), w.want)
		}
	}
}

func TestQueriesAndLookUps(t *testing.T) {
	f := start(t, `ticks: {from: Tick}`, `muted: {from: Mute, key: n}`, `pairs: {from: Pair, key: [a, b]}`,
		`heard: {parent: ticks, where: "collection('muted', n) == nil"}`, `loop: {parent: muted, where: "collection('loop', n) != nil"}`)
	f.Write("Tick", numbered(1, 5)...)
	f.Write("Mute", `{"n":"2"}`, `{"n":4.0}`)
	f.Write("Pair", `{"a":"x|y","b":"z"}`, `{"a":"x","b":"y|z"}`, `{"a":"`+strings.Repeat("long", 200)+`","b":""}`)
	f.await("heard", "1 3 5", "n")
	for want, q := range map[string]collection.Query{
		"4 5": {Max: 2}, "1 2": {Max: 2, Oldest: true}, "5 4 3": {Max: 3, Reverse: true}, "2 3": {Where: "n in 2..3"},
	} {
		if got := f.show("ticks", q, "n"); got != want {
			t.Errorf("%+v gives %q, want %q", q, got, want)
		}
	}
	f.settle("pairs")
	for _, key := range [][2]string{{"x|y", "z"}, {"x", "y|z"}, {strings.Repeat("long", 200), ""}} {
		item, err := collection.Get(t.Context(), f, "pairs", space.String(key[0]), space.String(key[1]))
		if want := space.NewFields(space.F("a", key[0]), space.F("b", key[1])); err != nil || item.Fields.String() != want.String() {
			t.Errorf("the item of %.20q is %.60s, %v", key, item.Fields, err)
		}
	}
	for _, c := range []struct{ name, want string }{
		{"tick", "did you mean ticks?"}, {"ticks", "is a list"}, {"pairs", "has 2 parts"}, {"loop", "without end"},
	} {
		if _, err := collection.Get(t.Context(), f, c.name, space.Int(2)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("looking into %s: %v; want %q", c.name, err, c.want)
		}
	}
}

func TestAnItemThatIsRemovedByHandStaysRemoved(t *testing.T) {
	f := start(t, debts)
	f.Write("Purchase", `{"customer":"ada","amount":200}`, `{"customer":"bob","amount":1}`)
	f.await("debts", "ada:200 bob:1", "debt")
	items, err := collection.Read(t.Context(), f, "debts", collection.Query{})
	f.Must(err)
	for _, id := range []space.ID{0, items[1].ID} {
		if err := collection.Remove(t.Context(), f, "debtors", id); !errors.Is(err, space.ErrNotFound) {
			t.Errorf("removing %s, which is no debtor: %v", id, err)
		}
	}
	reader := f.WithToken(t, space.Token{Name: "reader", Grants: space.Grants{Read: []string{"*"}}})
	if err := collection.Remove(t.Context(), reader, "debtors", items[0].ID); !errors.Is(err, space.ErrDenied) {
		t.Errorf("removing with only a read grant: %v", err)
	}

	// The removal comes between the worker's read of the item and its commit.
	f.Halt()
	plan, err := platform.Load(descriptorOf(debts))
	f.Must(err)
	remove := sync.OnceFunc(func() {
		if err := collection.Remove(t.Context(), f, "debtors", items[0].ID); err != nil {
			t.Error(err)
		}
	})
	meddling := space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if read, ok := cmd.Ops[0].(space.ReadOp); ok && read.Templates[0].Unique == "ada" {
			defer remove()
		}
		return f.Do(ctx, cmd)
	})
	go func() {
		_ = collection.Run(t.Context(), grid.ServiceEnv{Space: meddling, Owner: "test/collection.debts", Config: plan.Services[0].Config, Describe: func(grid.Detail) {}})
	}()
	f.Write("Purchase", `{"customer":"ada","amount":5}`)
	f.settle("debts")
	if got := f.show("debts", collection.Query{}, "debt"); got != "bob:1 ada:5" {
		t.Errorf("the debts are %s", got)
	}
}

func TestATokenReadsOnlyWhatItIsGranted(t *testing.T) {
	f := start(t, debts, `ticks: {from: Tick}`)
	reader := f.WithToken(t, space.Token{Name: "reader", Grants: space.Grants{Read: []string{"collection/debts"}}})
	summaries, err := collection.List(t.Context(), reader)
	if err != nil || len(summaries) != 2 || summaries[0].Name != "debtors" || summaries[0].Kind != "map" {
		t.Errorf("the list is %+v, %v", summaries, err)
	}
	if _, err := collection.Read(t.Context(), reader, "ticks", collection.Query{}); !errors.Is(err, space.ErrDenied) || !strings.Contains(err.Error(), "read:collection/ticks") {
		t.Errorf("reading without the grant: %v", err)
	}
}

const timings = `timings:
    from: Call
    aggregate: {every: 1s, by: op, set: {n: count(), total: sum(ms), mean: avg(ms), least: min(ms), most: max(ms), first: first(ms), last: last(ms)}}`

var timingFields = []string{"op", "n", "total", "mean", "least", "most", "first", "last"}

func TestIntervalsGoByCommitTimeAndOutlastTheirWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, timings)
		f.Write("Call", `{"op":"buy","ms":20}`, `{"op":"pay","ms":5.5}`, `{"op":"buy","ms":10}`)
		f.settle("timings")
		f.Halt()
		f.Write("Call", `{"op":"buy","ms":45}`, `{"op":"buy"}`, `{"op":"buy","ms":"slow"}`)
		f.pass(time.Second)
		f.Write("Call", `{"op":"buy","ms":7}`)
		f.Resume()
		first := `"buy",4,75,25.0,10,45,20,45 "pay",1,5.5,5.5,5.5,5.5,5.5,5.5`
		f.await("timings", strings.ReplaceAll(first, "25.0", space.Float(25).String()), timingFields...)
		f.pass(time.Second)
		f.await("timings", "4 1 1", "n")
		rig.Await(f.Rig, `the last of its 1 failures: sum needs numbers, not "slow"`, func() string { return f.Status()["collection.timings"].Warning })
	})
}

// dead returns a collection's dead entries, each with its last error.
func (f fixture) dead(name string) string {
	var all []string
	for _, e := range f.Entries(space.Template{Queue: "test/collection." + name}, space.Dead) {
		all = append(all, e.Fields.Without("timestamp").String()+" "+e.Trail[len(e.Trail)-1].Error)
	}
	return strings.Join(all, "; ")
}

func (f fixture) retryDead(want int64) {
	f.t.Helper()
	if n, err := manage.RetryDead(f.t.Context(), f, space.Template{}); n != want || err != nil {
		f.t.Fatalf("retried %d entries, want %d: %v", n, want, err)
	}
}

func TestAnEntryThatFailsIsDeadUntilItIsRetried(t *testing.T) {
	f := start(t, `totals: {from: Tick, consume: true, when: ok ?? true, key: id, set: {twice: n * 2}}`)
	f.Write("Tick", `{"n":1}`, `{"id":"a","n":2}`, `{"id":"b","n":"3"}`, `{"id":"c","n":4,"ok":1}`, `{"id":"d","n":5,"ok":false}`)
	f.await("totals", "a:4", "twice")
	f.Write("Tick", `{"id":"e","n":6}`)
	f.await("totals", "a:4 e:12", "twice")
	dead := f.dead("totals")
	if !strings.HasPrefix(dead, `{"n":1} its key id is missing; {"id":"b","n":"3"} setting twice: `) || f.Status()["collection.totals"].Dead != 3 {
		t.Errorf("the dead entries are %s", dead)
	}

	f.Halt()
	f.Deploy(descriptorOf(`totals: {from: Tick, consume: true, key: id, set: {twice: int(n) * 2}}`))
	f.retryDead(3)
	f.Resume()
	f.await("totals", "a:4 e:12 b:6 c:8", "twice")
	if dead := f.dead("totals"); dead != `{"n":1} its key id is missing` {
		t.Errorf("after mending, the dead entries are %s", dead)
	}
}

func TestAGroupThatFailsIsDeadAndARetriedEntryJoinsTheOpenInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sums = `sums: {from: Call, consume: true, aggregate: {every: 1s, by: op, set: {total: sum(%s)}}, set: {op: %s}}`
		f := start(t, fmt.Sprintf(sums, "ms", "upper(op)"))
		f.Write("Call", `{"ms":1}`, `{"op":"buy","ms":"20"}`)
		f.pass(time.Second)
		rig.Await(f.Rig, true, func() bool { return strings.Contains(f.dead("sums"), `{"op":null,"total":1} setting op: `) })
		f.pass(time.Minute)
		f.Deploy(descriptorOf(fmt.Sprintf(sums, "int(ms)", "op ?? 'none'")))
		synctest.Wait()
		f.Write("Call", `{"op":"buy","ms":300}`)
		f.settle("sums")
		f.retryDead(2)
		f.settle("sums")
		f.Write("Call", `{"op":"buy","ms":4000}`)
		f.pass(time.Second)
		f.await("sums", `"none",1 "buy",4320`, "op", "total")
	})
}

func TestAnIntervalOfManyGroupsIsClosedInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, `seen: {from: Tick, aggregate: {every: 1s, by: n, set: {times: count()}}, key: n}`)
		f.Write("Tick", numbered(1, 12_000)...)
		f.pass(time.Second)
		rig.Await(f.Rig, 12_000, func() int64 {
			summaries, err := collection.List(t.Context(), f)
			f.Must(err)
			return summaries[0].Items
		})
	})
}

func TestMaintenanceEditsEachItemOnceAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, `credit: {from: Tick, key: n, set: {left: n % 2 + 1}, maintain: {every: 1h, set: {left: left - 1}, remove: left == 0}}`)
		f.Write("Tick", numbered(1, 3000)...)
		f.settle("credit")
		census := func() string {
			return fmt.Sprint(len(strings.Fields(f.show("credit", collection.Query{Where: "left == 1"}))), len(strings.Fields(f.show("credit", collection.Query{}))))
		}
		rig.Await(f.Rig, "1500 3000", census)
		f.pass(time.Hour)
		rig.Await(f.Rig, "1500 1500", census)
		f.pass(time.Hour)
		rig.Await(f.Rig, "0 0", census)
	})
}

func TestItemsFarLargerThanTheirEntriesDoNotStopTheWorker(t *testing.T) {
	f := start(t, `big: {from: Tick, key: "'one'", set: {text: old.text ?? text}}`)
	f.Write("Tick", `{"text":"`+strings.Repeat("x", 600_000)+`"}`)
	f.Write("Tick", numbered(1, 40)...)
	f.await("big", "one:40", "n")
}

func TestRedeployingAppliesNewLimitsToTheItems(t *testing.T) {
	f := start(t, `ticks: {from: Tick}`, timings)
	f.Write("Tick", numbered(1, 2500)...)
	f.Write("Call", `{"op":"buy","ms":20}`)
	f.settle("ticks")
	f.settle("timings")
	f.Deploy(descriptorOf(`ticks: {from: Tick, max_items: 2, max_age: 1m}`, strings.Replace(timings, "1s", "1h", 1)))
	f.await("ticks", "2499 2500", "n")
	f.await("timings", `"buy",20`, "op", "total")
	f.Advance(time.Minute)
	f.await("ticks", "")

	_, err := grid.Undeploy(t.Context(), f, "test")
	f.Must(err)
	for _, typeName := range []string{"space.Collection/timings", grid.StateEntries} {
		if left := f.Entries(space.Match(typeName), space.AnyStatus); len(left) > 0 {
			t.Errorf("undeploying left %v", left)
		}
	}
}

func TestANewKeyKeepsTheItemsThatItFits(t *testing.T) {
	const totals = `totals: {from: Tick, consume: true, key: "%s", set: {sum: (old.sum ?? 0) + n}}`
	f := start(t, fmt.Sprintf(totals, "id"))
	f.Write("Tick", `{"id":"ada","n":1}`, `{"id":"Bob","n":2}`, `{"n":4}`)
	f.await("totals", "ada:1 Bob:2", "sum")
	f.Halt()
	f.Deploy(descriptorOf(fmt.Sprintf(totals, "lower(id ?? 'none')")))
	f.retryDead(1)
	f.Write("Tick", `{"id":"Ada","n":8}`)
	f.Resume()
	f.await("totals", "ada:9 none:4", "sum")
}

func TestTwoWorkersOfOneCollectionCountEachEntryOnce(t *testing.T) {
	f := start(t, `total: {from: Tick, key: "'all'", set: {sum: (old.sum ?? 0) + n}}`)
	f.Halt()
	plan, err := platform.Load(descriptorOf(`total: {from: Tick, key: "'all'", set: {sum: (old.sum ?? 0) + n}}`))
	f.Must(err)
	ctx, stop := context.WithCancel(t.Context())
	var rivals sync.WaitGroup
	defer rivals.Wait()
	defer stop()
	for range 2 {
		rivals.Go(func() {
			for ctx.Err() == nil {
				env := grid.ServiceEnv{Space: f, Owner: plan.Owner(plan.Services[0]), Config: plan.Services[0].Config, Describe: func(grid.Detail) {}}
				if err := collection.Run(ctx, env); !errors.Is(err, space.ErrConflict) && ctx.Err() == nil {
					t.Errorf("a worker failed: %v", err)
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	for some := range slices.Chunk(numbered(1, 2000), 5) {
		f.Write("Tick", some...)
	}
	f.settle("total")
	f.await("total", "all:2001000", "sum")
}
