package worker_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
)

func Example() {
	type Order struct{ Quantity, Price int }
	type Invoice struct{ Total int }
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := spacetest.New()

	bill := worker.Handle(func(_ context.Context, o Order) (Invoice, error) { return Invoice{o.Quantity * o.Price}, nil })
	spec := worker.Spec{Name: "billing", Take: space.Match("Order"), Action: worker.Action{Handler: "bill"}, Write: "Invoice"}
	w, _ := spec.Build(worker.Runtime{Handlers: map[string]worker.Handler{"bill": bill}})
	go func() { _ = w.Run(ctx, s) }()

	_, _ = space.Write(ctx, s, Order{Quantity: 3, Price: 7})
	invoice, _ := space.Take[Invoice](ctx, s, space.Wait(time.Minute))
	fmt.Println(invoice.Fields)
	// Output: {"quantity":3,"price":7,"total":21}
}
