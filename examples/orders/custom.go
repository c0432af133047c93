package main

import (
	"context"
	"math"

	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// customClass is the ImplementationClass of the services in orders.xml.
const customClass = "orders.Stepper"

// step takes an order to its next state. The result is written back.
func step(_ context.Context, o Order) (Order, error) {
	switch o.State {
	case "NEW":
		o.Total, o.State = float64(o.Quantity)*o.Price, "PENDING"
	case "PENDING":
		if o.State = "OPEN"; o.Quantity >= 100 {
			o.Total -= o.Total / 10
		}
	case "OPEN":
		o.Total, o.State = math.Round(o.Total*100)/100, "CLOSED"
	}
	return o, nil
}

// hostCustomWorker makes this program a host that has the class, until stop is
// called.
func hostCustomWorker(ctx context.Context, s space.Space) (stop func()) {
	return demo.Host(ctx, s, &grid.Host{
		Handlers: map[string]worker.Handler{customClass: worker.Handle(step)},
		// This is for a service that names no template.
		Takes: map[string]space.Template{customClass: space.Match("Order", space.In("state", "PENDING", "OPEN"))},
	})
}
