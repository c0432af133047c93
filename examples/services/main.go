// Command services runs two HTTP services under runtime governance. It breaks
// an SLA, and suspends a customer.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/collector"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed policies.yaml
var files embed.FS

func main() {
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error { return run(ctx, s, os.Stdout) })
}

func run(ctx context.Context, s space.Space, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := cmp.Or(demo.Deploy(ctx, s, analysis.Files, analysis.DescriptorFile), demo.Deploy(ctx, s, files, "policies.yaml")); err != nil {
		return err
	}

	stockCollector := collector.New(s, collector.Config{Service: "stock", Interval: 50 * time.Millisecond})
	defer stockCollector.Close(ctx)
	stock := httptest.NewServer(stockCollector.Middleware(stockService()))
	defer stock.Close()

	orderCollector := collector.New(s, collector.Config{
		Service: "orders", Interval: 50 * time.Millisecond,
		Principal: func(r *http.Request) string { return r.Header.Get(customerHeader) },
		Policies:  &policy.Checker{Space: s, Refresh: time.Second},
	})
	defer orderCollector.Close(ctx)
	orders := httptest.NewServer(orderCollector.Middleware(orderService(orderCollector.Client("stock"), stock.URL)))
	defer orders.Close()

	t := tour{space: s, out: out, orders: orders, suffix: "-" + strings.ToLower(rand.Text()[:4])}
	for _, part := range []func(context.Context) error{t.limit, t.breach, t.suspend, t.summarise} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A tour plays the customers, and the operator who watches them.
type tour struct {
	space  space.Space
	out    io.Writer
	orders *httptest.Server
	// suffix keeps this run's customers apart from those of earlier runs.
	suffix string
}

func (t *tour) post(ctx context.Context, customer, path string) (string, error) {
	status, body, err := call(ctx, t.orders.Client(), http.MethodPost, t.orders.URL+path, customer+t.suffix)
	if status == http.StatusOK {
		fmt.Fprintf(t.out, "  %s: POST %s: accepted\n", customer, path)
	} else if err == nil {
		fmt.Fprintf(t.out, "  %s: POST %s: %d %s", customer, path, status, body)
	}
	return body, err
}

// await reads a collection until the items that satisfy where are as many as
// done wants.
func (t *tour) await(ctx context.Context, name, where string, done func(n int) bool) ([]collection.Item, error) {
	for {
		items, err := collection.Read(ctx, t.space, name, collection.Query{Where: where})
		if err != nil || done(len(items)) {
			return items, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func some(n int) bool { return n > 0 }

func (t *tour) limit(ctx context.Context) error {
	fmt.Fprintln(t.out, "A synchronous policy")
	_, first := t.post(ctx, "ada", "/orders?item=butter")
	_, second := t.post(ctx, "ada", "/orders?item=butter")
	return cmp.Or(first, second)
}

func (t *tour) breach(ctx context.Context) error {
	fmt.Fprintln(t.out, "A broken SLA")
	conversation, err := t.post(ctx, "bob", "/orders?item=truffles")
	if err != nil {
		return err
	}
	situations, err := t.await(ctx, analysis.Situations, fmt.Sprintf("any(context, .value == %q)", conversation), func(n int) bool { return n == 2 })
	for _, s := range situations {
		fmt.Fprintf(t.out, "  %s: %s\n", s.Fields.Get("severity").Text(), s.Fields.Get("description").Text())
	}
	trace, traceErr := analysis.TraceOf(ctx, t.space, activity.Context{Value: conversation})
	fmt.Fprintln(t.out, "Its call trace")
	for depth, node := range trace.All() {
		fmt.Fprintf(t.out, "  %s%s (%d ms)\n", strings.Repeat("  ", depth), node.Label(), node.Duration)
	}
	return cmp.Or(err, traceErr)
}

func (t *tour) suspend(ctx context.Context) error {
	fmt.Fprintln(t.out, "An asynchronous policy")
	cy := fmt.Sprintf("principal == %q", "cy"+t.suffix)
	if _, err := t.post(ctx, "cy", "/orders?item=caviar"); err != nil {
		return err
	} else if _, err := t.await(ctx, "debtors", cy, some); err != nil {
		return err
	}
	time.Sleep(2 * time.Second) // so that the limit has passed
	_, orderErr := t.post(ctx, "cy", "/orders?item=butter")
	_, paymentErr := t.post(ctx, "cy", "/payments?amount=200")
	if _, err := t.await(ctx, "debtors", cy, func(n int) bool { return n == 0 }); cmp.Or(orderErr, paymentErr, err) != nil {
		return cmp.Or(orderErr, paymentErr, err)
	}
	_, err := t.post(ctx, "cy", "/orders?item=butter")
	return err
}

func (t *tour) summarise(ctx context.Context) error {
	times, err := t.await(ctx, analysis.ResponseTimes, "fault == nil", some)
	fmt.Fprintln(t.out, "Response times, by the second")
	for _, item := range times {
		f := item.Fields
		fmt.Fprintf(t.out, "  %s %s: %d, at most %d ms\n", f.Get("serviceType").Text(), f.Get("operation").Text(), f.Get("requests").Int(), f.Get("max").Int())
	}
	graph, graphErr := analysis.GraphOf(ctx, t.space, analysis.Scope{})
	fmt.Fprintln(t.out, "Dependencies")
	for _, d := range graph.Dependencies {
		fmt.Fprintf(t.out, "  %s → %s: %d calls, %.0f ms on average\n", d.From, d.To, d.Count, d.Average)
	}
	return cmp.Or(err, graphErr)
}
