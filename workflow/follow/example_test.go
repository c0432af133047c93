package follow_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/workflow/follow"
)

func ExampleRun_Do() {
	type Order struct{ State string }
	ctx, s := context.Background(), spacetest.New()
	go func() { // a step, and a consumer that takes the order at once
		order, _ := space.ClaimOne[Order](ctx, s, space.Wait(time.Minute))
		_, _ = space.Do(ctx, s,
			space.AdvanceOp{Claim: order.Claim(), Set: space.NewFields(space.F("state", "CLOSED"))},
			space.TakeOp{Search: space.Find(space.Match("Order"), 1)})
	}()
	write, _ := space.NewWrite(Order{"NEW"})
	run := follow.Run{Write: write, Steps: []space.Template{space.Match("Order", space.Eq("state", "NEW"))}, Wait: time.Minute}
	ended, err := run.Do(ctx, s)
	fmt.Println(ended.Fields, err)
	// Output: {"state":"CLOSED"} <nil>
}
