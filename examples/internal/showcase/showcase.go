// Package showcase gives every page of the console something live to show.
package showcase

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/collector"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

//go:embed showcase.yaml restless-api.siddhi
var files embed.FS

// Run prints a sign-in link, and then keeps the space busy until ctx ends,
// calling example again and again among traffic of its own.
func Run(ctx context.Context, s space.Space, out io.Writer, example func(context.Context) error) error {
	api := "checkout-" + strings.ToLower(rand.Text()[:4])
	if err := prepare(ctx, s, api); err != nil {
		return err
	} else if err := printLink(ctx, s, out); err != nil {
		return err
	}
	stock := collector.New(s, collector.Config{Service: "stock"})
	defer stock.Close(context.WithoutCancel(ctx))
	stockServer := httptest.NewServer(stock.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(time.Duration(20+60*mathrand.ExpFloat64()) * time.Millisecond)
	})))
	defer stockServer.Close()
	shop := collector.New(s, collector.Config{Service: "shop"})
	defer shop.Close(context.WithoutCancel(ctx))
	shopServer := httptest.NewServer(shop.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if time.Sleep(15 * time.Millisecond); get(r.Context(), shop.Client("stock"), stockServer.URL+"/items") != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	})))
	defer shopServer.Close()

	g, ctx := errgroup.WithContext(ctx)
	every := func(interval time.Duration, do func(context.Context) error) {
		g.Go(func() (err error) {
			for ; err == nil; err = cmp.Or(err, pause(ctx, interval)) {
				err = do(ctx)
			}
			return err
		})
	}
	every(250*time.Millisecond, example)
	every(200*time.Millisecond, func(ctx context.Context) error { return get(ctx, shopServer.Client(), shopServer.URL+"/basket") })
	every(4*time.Second, func(ctx context.Context) error { return release(ctx, s, api) })
	every(3*time.Second, func(ctx context.Context) error {
		_, err := space.Do(ctx, s, space.WriteOp{Type: "Invoice", TTL: time.Minute, Fields: space.NewFields(space.F("total", 120), space.F("items", mathrand.N(3)))})
		return err
	})
	return g.Wait()
}

func prepare(ctx context.Context, s space.Space, api string) error {
	err := cmp.Or(demo.Deploy(ctx, s, analysis.Files, analysis.DescriptorFile), demo.Deploy(ctx, s, files, "showcase.yaml"))
	if err == nil && analytics.Available() {
		_, err = analytics.Save(ctx, s, analytics.Script{Name: "calls", Cron: "0/20 * * * * ?", SQL: "select count(*) as calls from Activity"})
	}
	if err == nil {
		_, err = registry.Create(ctx, s, api, "showcase-api", space.NewFields(space.F("owner", "payments")))
	}
	return err
}

func printLink(ctx context.Context, s space.Space, out io.Writer) (err error) {
	var url client.URL
	switch s := s.(type) {
	case *cluster.Node:
		url, _ = client.ParseURL(s.URL()) // the node made it
	case *client.Client:
		url = s.URL()
	}
	link, err := console.Link(ctx, url)
	if err == nil {
		fmt.Fprintf(out, "The console is at %s\nCtrl-C stops it.\n", link)
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func get(ctx context.Context, c *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := c.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// release takes an API one step on. In Production it updates it, until the rule
// sends it back. A visitor may get there first, so refusals are expected.
func release(ctx context.Context, s space.Space, api string) error {
	artifact, err := registry.Get(ctx, s, api)
	switch {
	case err != nil:
	case artifact.State == "Production":
		_, err = registry.Update(ctx, s, api, space.NewFields(space.F("version", artifact.Fields.Get("version").Int()+1)))
	case artifact.State == "Testing" && len(artifact.Checked) == 0:
		_, err = registry.Check(ctx, s, api, "Smoke tests pass")
	case artifact.State == "Testing" && len(artifact.Votes) == 0:
		_, err = registry.Vote(ctx, s, api, "Promote")
	default:
		_, err = registry.Do(ctx, s, api, "Promote")
	}
	if errors.Is(err, space.ErrUnavailable) {
		return err
	}
	return nil
}
