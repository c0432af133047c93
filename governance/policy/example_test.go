package policy_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// This stands in for a node and `space deploy`.
	s := platform.Example(ctx, `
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
