package archive_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A fixture is a space, in a synctest bubble, whose store a test starts.
type fixture struct {
	*spacetest.Space
	t      *testing.T
	detail atomic.Pointer[grid.Detail]
}

func withFixture(t *testing.T, settings archive.Settings, test func(*testing.T, *fixture)) {
	t.Helper()
	// Zstandard pools coders that hold channels, which must not cross from one
	// bubble to another. Two collections empty every pool.
	emptyPools := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyPools()
	defer emptyPools()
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
