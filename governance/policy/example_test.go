package policy_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// deploy stands in for a node and `space deploy`.
func deploy(ctx context.Context, yaml string) space.Space {
	s := spacetest.New()
	loader := descriptor.Loader{Sections: []descriptor.Section{policy.Section()}}
	plan, err := loader.Load(descriptor.Source{Files: fstest.MapFS{"example.yaml": {Data: []byte(yaml)}}, File: "example.yaml"})
	if err == nil {
		_, err = grid.Deploy(ctx, s, plan)
	}
	if err != nil {
		log.Fatal(err)
	}

	return s
}

func Example() {
	ctx := context.Background()
	s := deploy(ctx, `
name: gateway
policies:
  too-soon: {for: Request, limit: {by: principal, every: 2s}, message: slow down}
`)
	request := space.NewFields(space.F("principal", "ada"))
	for range 2 {
		decision := policy.Check(ctx, s, "Request", request)
		fmt.Printf("%t %q\n", decision.Allowed, decision.Message)
	}
	// Output:
	// true ""
	// false "slow down"
}
