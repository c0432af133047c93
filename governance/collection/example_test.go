package collection_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// This stands in for a node and `space deploy`.
	s := platform.Example(ctx, `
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
