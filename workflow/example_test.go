package workflow_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

func Example() {
	type Order struct {
		Quantity, Total int
		State           string
	}
	price := worker.Handle(func(_ context.Context, o Order) (Order, error) {
		o.Total = 7 * o.Quantity
		return o, nil
	})
	orders := &workflow.Workflow{Type: "Order", Steps: []workflow.Step{{State: "NEW", Do: price, To: workflow.To("CLOSED")}}}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := spacetest.New()
	go func() { _ = new(grid.Coordinator).Run(ctx, s) }() // a cluster has its own
	go func() { _ = (&grid.Host{Handlers: orders.Handlers()}).Run(ctx, s) }()

	_, _ = workflow.Deploy(ctx, s, "shop", orders)
	_, _ = space.Write(ctx, s, Order{Quantity: 3, State: "NEW"})
	closed, _ := space.Take[Order](ctx, s, space.Eq("state", "CLOSED"), space.Wait(time.Minute))
	fmt.Println(closed.Value.Total)
	// Output: 21
}

func ExampleMermaid() {
	orders := workflow.Workflow{Type: "Order", Steps: []workflow.Step{{
		State: "PENDING", Await: &worker.Await{Type: "Payment", By: "ref"}, Expire: &worker.Expiry{After: 24 * time.Hour, To: "REJECTED"},
		To: []worker.Branch{{State: "REJECTED", When: "paid < total"}, {State: "CLOSED"}},
	}}}
	fmt.Print(workflow.Mermaid(new(orders.Graph())))
	// Output:
	// stateDiagram-v2
	//     state "PENDING" as s0
	//     state "REJECTED" as s1
	//     state "CLOSED" as s2
	//     [*] --> s0
	//     s0 --> s1: on Payment, if paid #60; total
	//     s0 --> s2: on Payment
	//     s0 --> s1: after 24h
	//     s1 --> [*]
	//     s2 --> [*]
}
