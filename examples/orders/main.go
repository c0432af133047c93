// Command orders is the master of a master-worker pair: it submits orders, and
// collects each when the workflow in orders.yaml has closed it.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"embed"
	"flag"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed orders.yaml orders.xml
var files embed.FS

// An Order is an entry. The workers fill in Total.
type Order struct {
	Customer string
	Quantity int
	Price    float64
	Total    float64 `space:",omitempty"`
	State    string
}

const patience = time.Minute

func main() {
	orders := flag.Int("orders", 0, "submit `N` orders, and show the rate")
	interactive := flag.Bool("interactive", false, "ask before each further order")
	xml := flag.Bool("xml", false, "deploy orders.xml, and host its custom worker")
	flag.Parse()
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error {
		file := "orders.yaml"
		if *xml {
			file = "orders.xml"
			defer hostCustomWorker(ctx, s)()
		}
		m, err := newMaster(ctx, s, file, os.Stdout)
		switch {
		case err != nil:
			return err
		case *orders > 0:
			return m.flood(ctx, *orders)
		case *interactive:
			return m.converse(ctx, ask(ctx, os.Stdin, os.Stdout))
		default:
			return m.converse(ctx, func(done int) bool { return done < 3 })
		}
	})
}

type master struct {
	space space.Space
	// customer tells this master's orders from any others in the space.
	customer string
	out      io.Writer
}

func newMaster(ctx context.Context, s space.Space, file string, out io.Writer) (*master, error) {
	return &master{s, "customer-" + rand.Text()[:8], out}, demo.Deploy(ctx, s, files, file)
}

func (m *master) newOrder() Order {
	return Order{Customer: m.customer, Quantity: 1 + mathrand.N(200), Price: float64(1+mathrand.N(200)) / 4, State: "NEW"}
}

// converse submits orders one at a time, and shows each step.
func (m *master) converse(ctx context.Context, another func(done int) bool) error {
	mine := space.Match("Order", space.Eq("customer", m.customer))
	steps, err := space.Watch(ctx, m.space, space.SubscribeOp{Templates: []space.Template{mine}})
	for done := 0; err == nil && (done == 0 || another(done)); done++ {
		err = m.submit(ctx, steps)
	}
	return err
}

func (m *master) submit(ctx context.Context, steps *space.Watcher) error {
	order := m.newOrder()
	fmt.Fprintf(m.out, "Submitting an order for %d at $%.2f\n", order.Quantity, order.Price)
	id, err := space.Write(ctx, m.space, order)
	if err != nil {
		return err
	}
	closed, err := space.Take[Order](ctx, m.space, space.WithID(id), space.Eq("state", "CLOSED"), space.Wait(patience))
	if err != nil {
		return err
	}
	changes, err := steps.Next(ctx, 0)
	if err != nil {
		return err
	}
	var states []string
	for _, change := range changes {
		states = append(states, change.Fields.Get("state").Text())
	}
	fmt.Fprintf(m.out, "  %s\n  Order result is $%.2f\n", strings.Join(states, " → "), closed.Value.Total)
	return nil
}

func ask(ctx context.Context, in io.Reader, out io.Writer) func(int) bool {
	lines := bufio.NewScanner(in)
	return func(int) bool {
		fmt.Fprint(out, "Submit another? [y]/n/q ")
		yes := make(chan bool, 1)
		go func() {
			yes <- lines.Scan() && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(lines.Text())))
		}()
		select {
		case answer := <-yes:
			return answer
		case <-ctx.Done():
			return false
		}
	}
}

// flood keeps up to a few thousand orders in flight, until n have closed.
func (m *master) flood(ctx context.Context, n int) error {
	const batch = 250
	began, room := time.Now(), semaphore.NewWeighted(16*batch)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		for left := n; left > 0 && err == nil; left -= batch {
			orders := make([]Order, min(left, batch))
			for i := range orders {
				orders[i] = m.newOrder()
			}
			if err = room.Acquire(ctx, int64(len(orders))); err == nil {
				_, err = space.WriteMany(ctx, m.space, orders)
			}
		}
		return err
	})
	g.Go(func() error {
		progress := progressbar.Default(int64(n), "closed")
		for done := 0; done < n; {
			closed, err := space.TakeMany[Order](ctx, m.space, 4*batch, space.Eq("customer", m.customer), space.Eq("state", "CLOSED"), space.Wait(space.Forever))
			if err != nil {
				return err
			}
			done += len(closed)
			room.Release(int64(len(closed)))
			_ = progress.Set(done) // it is only a display
		}
		return nil
	})
	if err := g.Wait(); err != nil {
		return err
	}
	took := time.Since(began)
	fmt.Fprintf(m.out, "%d orders passed NEW → PENDING → OPEN → CLOSED in %s: %.0f a second\n", n, took.Round(time.Millisecond), float64(n)/took.Seconds())
	return nil
}
