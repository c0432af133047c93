package main

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func TestActivityIsStoredAndSeenOnceAcrossALeaderKill(t *testing.T) {
	t.Parallel()
	ctx, nodes := t.Context(), clustertest.Serve(t, 3)
	s := clustertest.Dial(t, nodes.URL())
	deployActivityText(t, s, analysis.Descriptor)
	var confirmed, goal atomic.Int64
	goal.Store(archive.MaxResults * 9 / 10)
	flooded := make(chan error, 1)
	go func() {
		flooded <- floodActivity(ctx, s, &confirmed, func() bool { return confirmed.Load() < goal.Load() })
	}()
	clustertest.Await(t, "the store to be at work", func() bool {
		status, err := archive.StatusOf(ctx, s)
		return err == nil && status.Stored > 0
	})
	nodes.Leader().Kill()
	goal.Store(min(goal.Load(), confirmed.Load()+8000))
	if err := <-flooded; err != nil {
		t.Fatal(err)
	}

	awaitActivityPacked(t, s)
	found, err := archive.Find(ctx, s, archive.Query{})
	units := activity.Units(found)
	if err != nil || int64(len(found)) != confirmed.Load() || len(units)*activitiesPerUnit != len(found) {
		t.Fatalf("%d activities were confirmed, and %d are stored, in %d units: %v", confirmed.Load(), len(found), len(units), err)
	}
	var responses int64
	clustertest.Await(t, "the response times to catch up", func() bool {
		items, _ := collection.Read(ctx, s, analysis.ResponseTimes, collection.Query{})
		responses = 0
		for _, item := range items {
			responses += item.Fields.Get("requests").Int()
		}
		return responses >= int64(len(units))
	})
	if responses != int64(len(units)) {
		t.Errorf("the collection counted %d responses of %d", responses, len(units))
	}
}

func TestOrdersGoOnUnderAFloodOfActivityAndAStuckSubscriber(t *testing.T) {
	t.Parallel()
	ctx, node := t.Context(), clustertest.Serve(t, 1)[0]
	s := clustertest.Dial(t, node.URL())
	deployActivityText(t, s, `
name: shop
activity: {budget: 256KiB}
workflows:
  Order:
    steps:
      NEW: {set: {total: quantity * price}, to: CLOSED}`)
	closeOrders := func(when string) {
		ids, err := space.WriteMany(ctx, s, slices.Repeat([]exampleOrder{{Quantity: 3, Price: 9.5, State: "NEW"}}, 50))
		if err == nil {
			_, err = space.Read[exampleOrder](ctx, s, space.WithID(ids[49]), space.Eq("state", "CLOSED"), space.Wait(clustertest.Patience))
		}
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
	}
	var confirmed atomic.Int64
	var done atomic.Bool
	flooded := make(chan error, 1)
	go func() { flooded <- floodActivity(ctx, s, &confirmed, func() bool { return !done.Load() }) }()
	clustertest.Await(t, "activity to arrive", func() bool { return confirmed.Load() >= 10_000 })
	closeOrders("under a flood")

	if _, err := space.Do(ctx, s, space.SubscribeOp{Name: "stuck", Durable: true, MaxBytes: 1 << 20, Templates: []space.Template{space.Match(activity.Entries)}}); err != nil {
		t.Fatal(err)
	}
	clustertest.Await(t, "the subscriber to hold activity back", func() bool {
		err := activity.Store(ctx, s, []activity.Unit{servedUnit(0)})
		return errors.Is(err, space.ErrFull) && strings.Contains(err.Error(), "stuck")
	})
	closeOrders("with a stuck subscriber")
	if done.Store(true); <-flooded != nil {
		t.Error("the flood failed")
	}

	clustertest.Await(t, "status and a metric to show the eviction", func() bool {
		status, _ := grid.Status(ctx, s, "shop")
		return slices.ContainsFunc(status, func(w grid.WorkerStatus) bool { return strings.Contains(w.Warning, "before their retention ended") }) &&
			activityMetric(t, node, `space_worker_figure\{[^}]*figure="evicted"`) > 0
	})
}
