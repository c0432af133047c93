package archive_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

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
	withFixture(t, archive.Settings{Retain: 2 * archive.DefaultRetain}, func(_ *testing.T, f *fixture) {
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

func TestActivityThatOthersTakeDoesNotHoldWritersBack(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.start(f)
		_, err := space.Do(t.Context(), f, space.WriteOp{Type: activity.Entries}, space.TakeOp{Search: space.Find(space.Match(activity.Entries), 1)})
		f.check(err)
		time.Sleep(time.Second)
		reply, err := space.Do(t.Context(), f, space.CountOp{Templates: []space.Template{{Queue: archive.Kind}}})
		if f.check(err); reply.Last().Count != 0 {
			t.Error("it still counts as backlog")
		}
	})
}

func TestAPlanGetsTheStoreOnlyIfItNeedsIt(t *testing.T) {
	watching := func(typeName string) []space.SubscribeOp {
		return []space.SubscribeOp{{Name: "q", Templates: []space.Template{space.Match(typeName)}}}
	}
	declaring := func(name, extends string) []grid.Declaration {
		return []grid.Declaration{{Type: space.TypeEntries, Name: name, Fields: space.NewFields(space.F("extends", extends))}}
	}
	for name, c := range map[string]struct {
		plan         grid.Plan
		store, types bool
	}{
		"orders":                 {plan: grid.Plan{Queues: watching("Order")}},
		"its own LogMessage":     {plan: grid.Plan{Queues: watching("LogMessage"), Declarations: declaring("LogMessage", "")}},
		"lifecycles":             {plan: grid.Plan{Declarations: []grid.Declaration{{Type: "space.Lifecycle"}}}, store: true},
		"registry activity":      {plan: grid.Plan{Queues: watching("RegistryActivity")}, store: true},
		"a subtype of its own":   {plan: grid.Plan{Declarations: declaring("ApiCall", "Activity")}, store: true},
		"all activity":           {plan: grid.Plan{Queues: watching("Activity")}, store: true, types: true},
		"a standard type":        {plan: grid.Plan{Queues: watching("ResponseSent")}, store: true, types: true},
		"extends a standard one": {plan: grid.Plan{Declarations: declaring("Audit", "LogMessage")}, store: true, types: true},
	} {
		before := len(c.plan.Declarations)
		if err := archive.AddIfNeeded(&c.plan); err != nil || (len(c.plan.Services) == 1) != c.store || (len(c.plan.Declarations) > before) != c.types {
			t.Errorf("%s: got %d services and %d declarations, %v", name, len(c.plan.Services), len(c.plan.Declarations), err)
		}
	}
}
