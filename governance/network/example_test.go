package network_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// This stands in for a node and `space deploy`.
	s := platform.Example(ctx, `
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
