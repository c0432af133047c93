package network_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// deploy stands in for a node and `space deploy`.
func deploy(ctx context.Context, yaml string) space.Space {
	s := spacetest.New()
	loader := descriptor.Loader{Sections: []descriptor.Section{network.Section()}}
	plan, err := loader.Load(descriptor.Source{Files: fstest.MapFS{"example.yaml": {Data: []byte(yaml)}}, File: "example.yaml"})
	if err == nil {
		_, err = grid.Deploy(ctx, s, plan)
	}
	if err != nil {
		log.Fatal(err)
	}
	coordinator := grid.Coordinator{Services: map[string]grid.ServiceFunc{network.Kind: network.Run}, Log: slog.Default()}
	go func() { _ = coordinator.Run(ctx, s) }()
	go func() { _ = new(grid.Host).Run(ctx, s) }()
	return s
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := deploy(ctx, `
name: sla
networks:
  sla:
    slow: {from: ResponseTime, when: duration > 200, set: {excess: duration - 200}}
    grade: {from: slow, set: {severity: "excess > 100 ? 'High' : 'Low'"}, write: Situation}
`)
	type ResponseTime struct{ Duration int }
	type Situation struct {
		Excess   int
		Severity string
	}
	if _, err := space.WriteMany(ctx, s, []ResponseTime{{20}, {350}}); err != nil {
		panic(err)
	}
	situation, err := space.Take[Situation](ctx, s, space.Wait(space.Forever))
	fmt.Println(situation.Value, err)
	// Output: {150 High} <nil>
}
