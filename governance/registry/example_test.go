package registry_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// deploy stands in for a node and `space deploy`.
func deploy(ctx context.Context, yaml string) space.Space {
	s := spacetest.New()
	loader := descriptor.Loader{Sections: []descriptor.Section{registry.Section()}}
	plan, err := loader.Load(descriptor.Source{Files: fstest.MapFS{"example.yaml": {Data: []byte(yaml)}}, File: "example.yaml"})
	if err == nil {
		_, err = grid.Deploy(ctx, s, plan)
	}
	if err != nil {
		log.Fatal(err)
	}
	coordinator := grid.Coordinator{Services: map[string]grid.ServiceFunc{registry.Kind: registry.Run}, Log: slog.Default()}
	go func() { _ = coordinator.Run(ctx, s) }()
	return s
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := deploy(ctx, `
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
