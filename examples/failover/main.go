// Command failover shows a VEPL rule watching the CPU load of two servers.
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/examples/internal/demo"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed failover.vepl
var files embed.FS

// A Server is the latest reading of one server.
type Server struct {
	Name string
	CPU  float64 `space:"cpu"`
}

// These are the entries that the rules write.
type (
	NotifyAdmin     struct{}
	ExecuteFailback struct{}
)

func main() {
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error { return run(ctx, s, os.Stdout) })
}

func run(ctx context.Context, s space.Space, out io.Writer) error {
	if err := demo.Deploy(ctx, s, files, "failover.vepl"); err != nil {
		return err
	}
	report := func(readings ...Server) error {
		for _, reading := range readings {
			fmt.Fprintf(out, "%-7s cpu %.2f\n", reading.Name, reading.CPU)
			if put, err := space.Put(reading.Name, reading); err != nil {
				return err
			} else if _, err := space.Do(ctx, s, put); err != nil {
				return err
			}
		}
		return nil
	}

	if err := report(Server{"primary", 0.4}, Server{"backup", 0.1}, Server{"primary", 0.95}, Server{"primary", 0.97}, Server{"backup", 0.93}); err != nil {
		return err
	} else if _, err := space.Take[NotifyAdmin](ctx, s, space.Wait(time.Minute)); err != nil {
		return err
	}
	fmt.Fprintln(out, "ALERT: both servers are overloaded")

	if err := report(Server{"primary", 0.6}); err != nil {
		return err
	} else if _, err := space.Take[ExecuteFailback](ctx, s, space.Wait(time.Minute)); err != nil {
		return err
	}
	fmt.Fprintln(out, "FAILBACK: the service returns to the primary")
	return nil
}
