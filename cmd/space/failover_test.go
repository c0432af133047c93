package main

import (
	"os"
	"slices"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func deployExample(t *testing.T, s space.Space, example, file string) {
	t.Helper()
	plan, err := cluster.Loader().Load(descriptor.Source{Files: os.DirFS("../../examples/" + example), File: file})
	if err != nil {
		t.Fatal(err)
	} else if _, err := grid.Deploy(t.Context(), s, plan); err != nil {
		t.Fatal(err)
	}
}

type exampleOrder struct {
	Quantity int
	Price    float64
	State    string
}

func (exampleOrder) EntryType() string { return "Order" }

func TestOrdersSurviveTheLossOfTheLeaderAndOfAllNodes(t *testing.T) {
	t.Parallel()
	const total, batch = 20_000, 200
	ctx, nodes := t.Context(), clustertest.Serve(t, 3)
	s := clustertest.Dial(t, nodes.URL())
	deployExample(t, s, "orders", "orders.yaml")
	hops, err := space.Watch(ctx, s, space.SubscribeOp{Templates: []space.Template{space.Match("Order")}, Durable: true})
	if err != nil {
		t.Fatal(err)
	}

	submitted := make(chan error, 1)
	go func() {
		orders := slices.Repeat([]exampleOrder{{Quantity: 3, Price: 9.5, State: "NEW"}}, batch)
		var err error
		for n := 0; n < total && err == nil; n += batch {
			_, err = space.WriteMany(ctx, s, orders)
		}
		submitted <- err
	}()

	path := []string{"NEW", "PENDING", "OPEN", "CLOSED"}
	reached := map[space.ID]int{}
	var killed *clustertest.Process
	for closed := 0; closed < total; {
		changes, err := hops.Next(ctx, clustertest.Patience)
		if err != nil || len(changes) == 0 {
			t.Fatalf("after %d closed orders nothing more happened: %v", closed, err)
		}
		for _, change := range changes {
			id, state := change.Change.Source, change.Fields.Get("state").Text()
			if reached[id] == len(path) || state != path[reached[id]] {
				t.Fatalf("order %s became %s after %v", id, state, path[:reached[id]])
			}
			if reached[id]++; state == "CLOSED" {
				closed++
			}
		}
		if killed == nil && closed > 0 {
			killed = nodes.Leader()
			killed.Kill()
		}
	}
	if err := <-submitted; err != nil {
		t.Fatal(err)
	} else if len(reached) != total {
		t.Fatalf("%d orders were written, not %d", len(reached), total)
	}

	for _, p := range nodes {
		p.Kill()
	}
	for _, p := range nodes {
		p.Start()
	}
	s = clustertest.Dial(t, nodes.URL())
	kept, err := space.ReadAll[exampleOrder](ctx, s)
	if err != nil || len(kept) != total {
		t.Fatalf("after the restart there are %d orders, not %d: %v", len(kept), total, err)
	}
	for _, o := range kept {
		if reached[o.ID] == 0 || o.Value.State != "CLOSED" || int(o.Version) != len(path) {
			t.Fatalf("after the restart order %s is %s at version %d", o.ID, o.Value.State, o.Version)
		}
	}
	id, err := space.Write(ctx, s, exampleOrder{Quantity: 1, Price: 1, State: "NEW"})
	if err == nil {
		_, err = space.Read[exampleOrder](ctx, s, space.WithID(id), space.Eq("state", "CLOSED"), space.Wait(clustertest.Patience))
	}
	if err != nil {
		t.Fatalf("the workers did not come back: %v", err)
	}
}

// apis drives the registry, and fails the test on any error.
type apis struct {
	t *testing.T
	s space.Space
}

func (a apis) must(_ registry.Event, err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a apis) launch(name string) {
	a.t.Helper()
	a.must(registry.Create(a.t.Context(), a.s, name, "api", space.Fields{}))
	a.do(name, "Promote", "Promote")
}

func (a apis) do(name string, actions ...string) {
	a.t.Helper()
	for _, action := range actions {
		a.must(registry.Do(a.t.Context(), a.s, name, action))
	}
}

func (a apis) update(name string, times int) {
	a.t.Helper()
	for i := range times {
		a.must(registry.Update(a.t.Context(), a.s, name, space.NewFields(space.F("revision", i))))
	}
}

// settle returns once the rule and the registry have dealt with all that came
// before: both work in order, so it waits for one more API to be demoted.
func (a apis) settle(name string) {
	a.t.Helper()
	a.launch(name)
	a.update(name, 3)
	_, err := space.Read[registry.Artifact](a.t.Context(), a.s, space.WithUnique(name), space.Eq("state", "Testing"), space.Wait(clustertest.Patience))
	a.must(registry.Event{}, err)
}

// expect checks an API's state, and how often its demotion was asked for.
func (a apis) expect(name, state string, demotions int) {
	a.t.Helper()
	history, err := registry.History(a.t.Context(), a.s, name)
	a.must(registry.Event{}, err)
	got := history[len(history)-1].State
	asked := len(slices.DeleteFunc(slices.Clone(history), func(e registry.Event) bool { return e.Action != "Demote" }))
	if got != state || asked != demotions {
		a.t.Fatalf("%s is in %s after %d demotions; want %s after %d: %v", name, got, asked, state, demotions, history)
	}
}

func TestAnAPIIsDemotedOnceAcrossAFailover(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Serve(t, 3)
	a := apis{t, clustertest.Dial(t, nodes.URL())}
	deployExample(t, a.s, "governance", "governance.yaml")

	a.launch("billing")
	a.launch("search")
	a.update("billing", 2)
	a.do("billing", "Demote", "Promote")
	a.update("billing", 2)
	a.update("search", 2)
	a.settle("first")
	a.expect("billing", "Production", 1)

	nodes.Leader().Kill()
	a.update("billing", 1)
	a.settle("second")
	a.expect("billing", "Testing", 2)
	a.expect("search", "Production", 0)
	a.expect("first", "Testing", 1)
}
