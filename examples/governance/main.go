// Command governance shows a rule demoting an API that changes too often in
// Production.
package main

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed governance.yaml unstable-api.siddhi
var files embed.FS

func main() {
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error { return run(ctx, s, os.Stdout) })
}

func run(ctx context.Context, s space.Space, out io.Writer) error {
	if err := demo.Deploy(ctx, s, files, "governance.yaml"); err != nil {
		return err
	}
	api := "billing-" + strings.ToLower(rand.Text()[:4])
	fmt.Fprintf(out, "Creating the API %s, and promoting it to Production\n", api)
	if _, err := registry.Create(ctx, s, api, "api", space.NewFields(space.F("version", 1))); err != nil {
		return err
	}
	for range 2 {
		if _, err := registry.Do(ctx, s, api, "Promote"); err != nil {
			return err
		}
	}
	for version := 2; version <= 4; version++ {
		fmt.Fprintf(out, "Updating it to version %d\n", version)
		if _, err := registry.Update(ctx, s, api, space.NewFields(space.F("version", version))); err != nil {
			return err
		}
	}
	demoted, err := space.Read[registry.Artifact](ctx, s, space.WithUnique(api), space.Eq("state", "Testing"), space.Wait(time.Minute))
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Three updates within two minutes: the rule unstable-api has demoted it\n\nHistory:")
	history, err := registry.History(ctx, s, api)
	for _, event := range history {
		fmt.Fprintf(out, "  %s  %s\n", event.Time.Local().Format("15:04:05.000"), event)
	}
	fmt.Fprintf(out, "Final state: %s\n", demoted.Value.State)
	return err
}
