package archive_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func ExampleFind() {
	ctx, s := context.Background(), spacetest.New()
	_ = space.Declare(ctx, s, activity.Types()...) // as a descriptor's activity section does
	_ = activity.Store(ctx, s, []activity.Unit{{Activities: []activity.Activity{
		{Type: activity.LogMessage, Message: "packed", Context: []activity.Context{{Value: "order-17"}}},
		{Type: activity.LogMessage, Message: "lost", Context: []activity.Context{{Value: "order-18"}}},
	}}})
	found, _ := archive.Find(ctx, s, archive.Query{Contexts: []activity.Context{{Value: "order-17"}}})
	fmt.Println(len(found), found[0].Message)
	// Output: 1 packed
}

// A fixture is a space, in a synctest bubble, whose store a test starts.
type fixture struct {
	*spacetest.Space
	t      *testing.T
	detail atomic.Pointer[grid.Detail]
}

func withFixture(t *testing.T, settings archive.Settings, test func(*testing.T, *fixture)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Space: spacetest.NewLive(t), t: t}
		f.deploy(settings)
		test(t, f)
	})
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) deploy(settings archive.Settings) {
	plan := grid.Plan{Name: "test"}
	f.check(archive.Add(&plan, settings))
	_, err := grid.Deploy(f.t.Context(), f, &plan)
	f.check(err)
}

// start runs a store on s, and returns what stops it and gives its error.
func (f *fixture) start(s space.Space) (stop func() error) {
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error, 1)
	go func() {
		done <- archive.Run(ctx, grid.ServiceEnv{Space: s, Owner: archive.Kind, Log: slog.Default(), Describe: func(d grid.Detail) { f.detail.Store(&d) }})
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	f.t.Cleanup(func() { _ = stop() })
	synctest.Wait()
	return stop
}

// unit returns the i'th of a series of units, which has two activities.
func unit(i int) activity.Unit {
	message := activity.Context{Type: activity.Message, Value: fmt.Sprint("m", i)}
	conversation := activity.Context{Value: fmt.Sprint("c", i/2)}
	return activity.Unit{ID: fmt.Sprint("u", i), Origin: activity.Origin{Host: "h"}, Activities: []activity.Activity{
		{Type: activity.RequestReceived, Timestamp: int64(1000 + 10*i), Operation: "get", Context: []activity.Context{message, conversation}},
		{Type: activity.ResponseSent, Timestamp: int64(1001 + 10*i), Operation: "get", ReplyToID: message.Value, Properties: map[string]string{"n": fmt.Sprint(i)}},
	}}
}

func units(from, to int) (list []activity.Unit) {
	for i := from; i < to; i++ {
		list = append(list, unit(i))
	}
	return list
}

func (f *fixture) store(from, to int) {
	f.t.Helper()
	f.check(activity.Store(f.t.Context(), f, units(from, to)))
}

func (f *fixture) status() archive.Status {
	f.t.Helper()
	status, err := archive.StatusOf(f.t.Context(), f)
	f.check(err)
	return status
}

// find returns what a query selects, each as its unit's id and its index.
func (f *fixture) find(q archive.Query) string {
	f.t.Helper()
	found, err := archive.Find(f.t.Context(), f, q)
	f.check(err)
	var names []string
	for _, a := range found {
		names = append(names, fmt.Sprint(a.UnitID, "/", a.UnitIndex))
	}
	return strings.Join(names, " ")
}

func (f *fixture) wantEachOnce(units int) {
	f.t.Helper()
	names := strings.Fields(f.find(archive.Query{}))
	if total := len(names); total != 2*units || len(slices.Compact(names)) != total {
		f.t.Fatalf("found %d activities, want %d and no two the same", total, 2*units)
	}
}

func (f *fixture) bytesHeld() (bytes int64) {
	reply, err := space.Do(f.t.Context(), f, space.StatsOp{})
	f.check(err)
	for _, held := range reply.Last().Stats.Types {
		if held.Name == "space.ActivityData" || held.Name == "space.ActivityIndex" {
			bytes += held.Bytes
		}
	}
	return bytes
}

func TestLookUpsGiveTheSameBeforeAndAfterPacking(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 3000)
		checkAll := func() {
			for want, q := range map[string]archive.Query{
				"u2500/0 u2500/1":         {Units: []string{"u2500"}},
				"u1400/0 u1401/0":         {Contexts: []activity.Context{{Type: activity.Conversation, Value: "c700"}}},
				"u1401/0":                 {Contexts: []activity.Context{{Value: "c700"}}, From: time.UnixMilli(15001)},
				"u7/0":                    {Contexts: []activity.Context{{Type: activity.Message, Value: "m7"}, {Type: activity.Endpoint, Value: "m8"}}},
				"u1/1 u2/0":               {From: time.UnixMilli(1011), To: time.UnixMilli(1020)},
				"u2998/1 u2999/1":         {Type: activity.ResponseSent, Max: 2},
				"u2998/1 u2999/0 u2999/1": {Max: 3},
				"u42/1":                   {Where: `type == "ResponseSent" && properties.n == "42"`},
				"u43/1":                   {Where: `responseTime > 0 && int(properties.n) == 43`},
				"":                        {Units: []string{"c700"}},
			} {
				if got := f.find(q); got != want {
					t.Errorf("%+v finds %q, want %q", q, got, want)
				}
			}
		}
		checkAll()
		f.start(f)
		if status := f.status(); status.Pending != 0 || status.Activities != 6000 {
			t.Fatalf("after packing the status is %+v", status)
		}
		checkAll()
	})
}

func TestBadQueriesAreRefused(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		for _, q := range []archive.Query{{Where: "1 +"}, {Where: "timestamp"}, {Max: -1}, {Contexts: []activity.Context{{Type: "Session"}}}} {
			if _, err := archive.Find(t.Context(), f, q); !errors.Is(err, space.ErrInvalid) {
				t.Errorf("%+v: got %v, want ErrInvalid", q, err)
			}
		}
	})
}

func TestAUnitThatIsStoredTwiceReadsBackOnce(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		f.start(f)
		f.store(0, 1)
		got, err := archive.Unit(t.Context(), f, "u0")
		if err != nil || len(got.Activities) != 2 || got.Origin.Host != "h" {
			t.Errorf("got %+v, %v", got, err)
		}
		if _, err := archive.Unit(t.Context(), f, "u1"); !errors.Is(err, space.ErrNotFound) {
			t.Errorf("an unknown unit gives %v", err)
		}
	})
}

func TestSubtypesOfAnyShapeAreTaken(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.start(f)
		f.check(space.Declare(t.Context(), f, space.Type{Name: "ApiCall", Extends: activity.Entries}))
		fields := space.NewFields(space.F("api", "billing"), space.F("context", space.List(space.Int(17))))
		_, err := space.Do(t.Context(), f, space.WriteOp{Type: "ApiCall", Fields: fields}, space.WriteOp{Type: "Order", Fields: fields})
		f.check(err)
		time.Sleep(time.Second)
		found, err := archive.Find(t.Context(), f, archive.Query{Contexts: []activity.Context{{Value: "17"}}})
		if err != nil || len(found) != 1 || found[0].Other.Get("api").Text() != "billing" || found[0].Timestamp == 0 || f.status().Activities != 1 {
			t.Errorf("found %+v, %v", found, err)
		}
	})
}

func TestATrickleIsMergedIntoFewSegmentsUnderAnOpenView(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.start(f)
		for i := range 100 {
			f.store(i, i+1)
			before, err := archive.Open(t.Context(), f)
			f.check(err)
			time.Sleep(time.Second)
			if found, err := before.Find(t.Context(), archive.Query{Units: []string{"u0", fmt.Sprint("u", i+1)}}); err != nil || len(found) != 2 {
				t.Fatalf("after %d units an earlier view finds %d activities: %v", i, len(found), err)
			}
		}
		f.wantEachOnce(100)
		time.Sleep(2 * archive.ViewLife)
		if status := f.status(); status.Segments > 24 || f.bytesHeld() != status.Bytes {
			t.Errorf("the space holds %d bytes for %+v", f.bytesHeld(), status)
		}
	})
}

func TestRetentionCountsFromTheCommit(t *testing.T) {
	withFixture(t, archive.Settings{Retain: time.Hour}, func(t *testing.T, f *fixture) {
		f.start(f)
		f.store(0, 1) // its timestamps are of 1970
		time.Sleep(30 * time.Minute)
		f.store(1, 2)
		time.Sleep(29 * time.Minute)
		f.wantEachOnce(2)
		time.Sleep(2 * time.Minute)
		if got := f.find(archive.Query{}); got != "u1/0 u1/1" {
			t.Errorf("after an hour there is %q", got)
		}
		f.deploy(archive.Settings{Retain: time.Minute})
		time.Sleep(time.Second)
		if status := f.status(); status.Expired != 4 || status.Warning != "" || f.bytesHeld() != 0 {
			t.Errorf("after a shorter retention the status is %+v", status)
		}
	})
}

func TestTheBudgetEvictsTheOldestAndSaysSo(t *testing.T) {
	const budget = 256 << 10
	withFixture(t, archive.Settings{Budget: budget, Retain: time.Hour}, func(t *testing.T, f *fixture) {
		f.start(f)
		for i := range 20 {
			f.store(i*500, (i+1)*500)
			if time.Sleep(time.Second); f.bytesHeld() > budget {
				t.Fatalf("%d bytes are held", f.bytesHeld())
			}
		}
		status, detail := f.status(), f.detail.Load()
		if status.Evicted == 0 || status.Evicted+status.Activities != 20_000 || f.find(archive.Query{Units: []string{"u0", "u9999"}}) != "u9999/0 u9999/1" {
			t.Errorf("the status is %+v", status)
		}
		if !strings.Contains(detail.Warning, "budget of 256 KiB has evicted") || detail.Figures.Get("evicted").Int() != status.Evicted {
			t.Errorf("the service reports %+v", detail)
		}
		if time.Sleep(2 * time.Hour); f.detail.Load().Warning != "" {
			t.Errorf("the warning outlasts the retention: %s", f.detail.Load().Warning)
		}
	})
}

func TestSettingsOutlastTheirDeployment(t *testing.T) {
	withFixture(t, archive.Settings{Retain: 2 * archive.DefaultRetain}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		stop := f.start(f)
		f.deploy(archive.Settings{})
		_ = stop()
		f.start(f)
		time.Sleep(archive.DefaultRetain + time.Hour)
		f.wantEachOnce(1)
	})
}

func TestAFloodIsHeldBackWhileOtherTypesGoOn(t *testing.T) {
	const quota = 8 << 20
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		put, err := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: quota})
		f.check(err)
		_, err = space.Do(t.Context(), space.OnPlatform(f), put)
		f.check(err)
		_ = f.start(f)() // a store that has stopped is as slow as can be
		n := 0
		for ; err == nil; n += 100 {
			err = activity.Store(t.Context(), f, units(n, n+100))
		}
		if !errors.Is(err, space.ErrFull) || !strings.Contains(err.Error(), "subscription activity") {
			t.Fatalf("the flood ended with %v", err)
		}
		_, err = space.Do(t.Context(), f, space.WriteOp{Type: "Order", Fields: space.NewFields(space.F("note", strings.Repeat("x", 1<<19)))})
		f.check(err)
		f.start(f)
		f.store(n-100, n)
		f.wantEachOnce(n)
		if got := f.status().Budget; got != quota/3 {
			t.Errorf("the budget is %d, want a third of the quota", got)
		}
	})
}

func TestAStoreThatFailsAtAnyCommandLosesAndRepeatsNothing(t *testing.T) {
	withFixture(t, archive.Settings{}, func(_ *testing.T, f *fixture) {
		const rounds = 30
		for i := range rounds {
			f.store(10*i, 10*i+10)
			left := i
			stop := f.start(space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
				reply, err := f.Do(ctx, cmd)
				if left--; left < 0 { // applied, but the answer is lost
					return space.Reply{}, space.ErrUnavailable
				}
				return reply, err
			}))
			time.Sleep(time.Second)
			_ = stop()
			f.wantEachOnce(10*i + 10)
		}
	})
}

func TestAReplacedStoreChangesNothing(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		paused := make(chan struct{})
		f.store(0, 10)
		stopOld := f.start(space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			if len(cmd.Ops) > 20 {
				<-paused
			}
			return f.Do(ctx, cmd)
		}))
		f.start(f)
		close(paused)
		synctest.Wait()
		if err := stopOld(); !errors.Is(err, space.ErrConflict) {
			t.Errorf("the old store ended with %v", err)
		}
		f.wantEachOnce(10)
	})
}

func TestAViewOfSeveralPagesSurvivesPackingBetweenThem(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		const n = 17_000
		f.store(0, n)
		start := sync.OnceFunc(func() { f.start(f) })
		found, err := archive.Find(t.Context(), space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			defer start()
			return f.Do(ctx, cmd)
		}), archive.Query{})
		if err != nil || len(found) != 2*n {
			t.Errorf("found %d activities, want %d: %v", len(found), 2*n, err)
		}
	})
}

func TestOnlyReadersOfActivityCanLookItUp(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		f.start(f)
		reader := f.WithToken(t, space.Token{Name: "reader", Grants: space.Grants{Read: []string{activity.Entries}}})
		if got, err := archive.Unit(t.Context(), reader, "u0"); err != nil || len(got.Activities) != 2 {
			t.Errorf("a reader gets %+v, %v", got, err)
		}
		other := f.WithToken(t, space.Token{Name: "other", Grants: space.Grants{Write: []string{"*"}, Read: []string{"Order"}, Deploy: true, Host: true}})
		if _, err := archive.Unit(t.Context(), other, "u0"); !errors.Is(err, space.ErrDenied) {
			t.Errorf("another token gets %v", err)
		}
		if _, err := space.Do(t.Context(), other, space.ReadOp{Search: space.Find(space.Match("space.ActivityData"), 1)}); !errors.Is(err, space.ErrDenied) {
			t.Errorf("reading a segment directly gives %v", err)
		}
	})
}
