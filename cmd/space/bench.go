package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func benchCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "bench", Category: "Operating", Usage: "measure a space, with entries of types of its own",
		Subcommands: slices.Concat([]*cli.Command{
			workloadCommand("pairs", "write an entry, then take one", "callers", 64, func(ctx context.Context, s *bench.Space, load bench.Load) (bench.Result, error) {
				return bench.Pairs(ctx, s, load)
			}),
			workloadCommand("orders", "pass orders through three workers", "orders in flight", 1000, func(ctx context.Context, s *bench.Space, load bench.Load) (bench.Result, error) {
				return bench.Orders(ctx, s, load)
			}),
		}, lookupBench(), rulesBench()),
	}}
}

func workloadCommand(name, usage, unit string, n int, run func(context.Context, *bench.Space, bench.Load) (bench.Result, error)) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, Description: "Example: space bench " + name + " -n 1 --seconds 10",
		Flags: clientFlags(
			&cli.IntFlag{Name: "n", Value: n, Usage: "the number of " + unit},
			&cli.Float64Flag{Name: "seconds", Value: 3, Usage: "how long to measure, after a warm-up"},
		),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			tuneGarbageCollector()
			target := bench.NewSpace(s)
			defer target.Clear(context.WithoutCancel(c.Context))
			result, err := run(c.Context, target, bench.DefaultLoad(c.Int("n"), time.Duration(c.Float64("seconds")*float64(time.Second))))
			if err != nil {
				return err
			}
			return printList(c, []bench.Result{result}, []string{"workload", unit, "per second", "p50", "p99"}, func(r bench.Result) []string {
				return []string{r.Workload, fmt.Sprint(r.N), fmt.Sprintf("%.0f", r.PerSecond), fmt.Sprintf("%.2f ms", r.P50), fmt.Sprintf("%.2f ms", r.P99)}
			})
		}),
	}
}
