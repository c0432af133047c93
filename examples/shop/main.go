// Command shop runs the workflow in shop.yaml: orders await their payments, are
// shipped by a Python step, and expire or are refunded if they go unpaid.
package main

import (
	"context"
	"crypto/rand"
	"embed"
	"flag"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/examples/internal/showcase"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

//go:embed shop.yaml ship.py
var files embed.FS

// An Order is written as NEW. The workflow fills in the rest.
type Order struct {
	Ref      string
	Quantity int
	Price    float64
	State    string
	Total    float64 `space:",omitempty"`
	Paid     float64 `space:",omitempty"`
	Parcels  int     `space:",omitempty"`
}

// A Payment is merged into the order with its Ref, whichever comes first.
type Payment struct {
	Ref  string
	Paid float64
}

// A Refund is what becomes of a rejected order.
type Refund struct{ Amount float64 }

func refund(_ context.Context, o Order) (Refund, error) { return Refund{Amount: o.Paid}, nil }

const patience = time.Minute

func main() {
	console := flag.Bool("console", false, "keep running, with live data for the web console")
	flag.Parse()
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error {
		defer demo.Host(ctx, s, host())()
		if err := run(ctx, s, os.Stdout); err != nil || !*console {
			return err
		}
		return showcase.Run(ctx, s, os.Stdout, func(ctx context.Context) error { return trade(ctx, s) })
	})
}

// host makes this program one that the refunds worker can be placed on.
func host() *grid.Host {
	return &grid.Host{Name: "shop", Handlers: map[string]worker.Handler{"refund": worker.Handle(refund)}}
}

func run(ctx context.Context, s space.Space, out io.Writer) error {
	if err := demo.Deploy(ctx, s, files, "shop.yaml"); err != nil {
		return err
	}
	order := func(ref string, quantity int) space.Op {
		op, _ := space.NewWrite(Order{Ref: ref, Quantity: quantity, Price: 4, State: "NEW"}) // an Order can be stored
		return op
	}
	pay := func(ref string, amount float64) space.Op {
		op, _ := space.NewWrite(Payment{ref, amount}) // and so can a Payment
		return op
	}
	_, err := space.Do(ctx, s,
		order("paid-later", 25), pay("paid-later", 100),
		pay("paid-first", 12), order("paid-first", 3),
		order("underpaid", 10), pay("underpaid", 15),
		order("unpaid", 1),
	)
	if err != nil {
		return err
	}
	return report(ctx, s, out)
}

func report(ctx context.Context, s space.Space, out io.Writer) error {
	for _, ref := range []string{"paid-later", "paid-first"} {
		closed, err := space.Read[Order](ctx, s, space.Eq("ref", ref), space.Eq("state", "CLOSED"), space.Wait(patience))
		if err != nil {
			return fmt.Errorf("%s did not close; is python3 installed? %w", ref, err)
		}
		fmt.Fprintf(out, "%s: CLOSED, $%.2f, parcels: %d\n", ref, closed.Value.Total, closed.Value.Parcels)
	}
	refunded, err := space.Read[Refund](ctx, s, space.Eq("ref", "underpaid"), space.Wait(patience))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "underpaid: REJECTED, $%.2f refunded\n", refunded.Value.Amount)
	if _, err := space.Read[Order](ctx, s, space.Eq("ref", "unpaid"), space.Eq("state", "EXPIRED"), space.Wait(patience)); err != nil {
		return err
	}
	fmt.Fprintln(out, "unpaid: EXPIRED")
	return nil
}

// trade places one order, which is paid a little later, in part, or never.
func trade(ctx context.Context, s space.Space) error {
	order := Order{Ref: rand.Text()[:8], Quantity: 1 + mathrand.N(30), Price: 4, State: "NEW"}
	if _, err := space.Write(ctx, s, order, space.TTL(10*time.Minute)); err != nil {
		return err
	}
	share := []float64{0, 0.5, 1, 1, 1, 1, 1, 1}[mathrand.N(8)]
	if share == 0 {
		return nil
	}
	payment := Payment{order.Ref, share * order.Price * float64(order.Quantity)}
	_, err := space.Write(ctx, s, payment, space.Delay(1+mathrand.N(time.Second)), space.TTL(time.Minute))
	return err
}
