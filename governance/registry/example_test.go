package registry_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// This stands in for a node and `space deploy`.
	s := platform.Example(ctx, `
name: apis
lifecycles:
  api:
    initial: Testing
    states:
      Testing: {Promote: {to: Production, checks: Tests pass}}
      Production: {Demote: Testing}
`)
	// A refusal is an error, and an event too.
	show := func(event registry.Event, _ error) { fmt.Println(event) }
	show(registry.Create(ctx, s, "billing", "api", space.NewFields(space.F("version", 1))))
	show(registry.Do(ctx, s, "billing", "Promote"))
	show(registry.Check(ctx, s, "billing", "Tests pass"))
	show(registry.Do(ctx, s, "billing", "Promote"))
	// Output:
	// created in Testing
	// refused: Promote of billing is blocked: these items are not ticked: "Tests pass"
	// ticked Tests pass
	// Promote: Testing → Production
}
