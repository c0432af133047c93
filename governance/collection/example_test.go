package collection_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// deploy stands in for a node and `space deploy`.
func deploy(ctx context.Context, yaml string) space.Space {
	s := spacetest.New()
	loader := descriptor.Loader{Sections: []descriptor.Section{collection.Section()}}
	plan, err := loader.Load(descriptor.Source{Files: fstest.MapFS{"example.yaml": {Data: []byte(yaml)}}, File: "example.yaml"})
	if err == nil {
		_, err = grid.Deploy(ctx, s, plan)
	}
	if err != nil {
		log.Fatal(err)
	}
	coordinator := grid.Coordinator{Services: map[string]grid.ServiceFunc{collection.Kind: collection.Run}, Log: slog.Default()}
	go func() { _ = coordinator.Run(ctx, s) }()
	return s
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := deploy(ctx, `
name: billing
collections:
  debts: {from: Purchase, key: customer, set: {debt: (old.debt ?? 0) + amount}}
  debtors: {parent: debts, where: debt > 150}
`)
	watcher, err := collection.Watch(ctx, s, "debtors", collection.WatchOptions{})
	if err != nil {
		panic(err)
	}
	type Purchase struct {
		Customer string
		Amount   int
	}
	if _, err := space.WriteMany(ctx, s, []Purchase{{"ada", 100}, {"bob", 20}, {"ada", 60}}); err != nil {
		panic(err)
	}
	var changes []collection.Change
	for len(changes) == 0 {
		if changes, err = watcher.Next(ctx, space.Forever); err != nil {
			panic(err)
		}
	}
	fmt.Println(changes[0].Kind, changes[0].Key, changes[0].Fields.Get("debt"))
	// Output: inserted ada 160
}
