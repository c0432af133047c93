package main

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func lookupBench() []*cli.Command {
	return []*cli.Command{{
		Name: "lookup", Usage: "take by a field among 1,000 entries, among many, and with callers blocked",
		Description: "Example: space bench lookup -n 100000 --blocked 1000",
		Flags: clientFlags(
			&cli.IntFlag{Name: "n", Value: 1_000_000, Usage: "the number of entries"},
			&cli.IntFlag{Name: "blocked", Value: 10_000, Usage: "the number of callers that wait for other values"},
			&cli.Float64Flag{Name: "seconds", Value: 3, Usage: "how long to measure each case, after a warm-up"},
		),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			tuneGarbageCollector()
			target := bench.NewSpace(s)
			defer target.Clear(context.WithoutCancel(c.Context))
			load := bench.DefaultLoad(c.Int("n"), time.Duration(c.Float64("seconds")*float64(time.Second)))
			results, err := target.Lookup(c.Context, load, c.Int("blocked"))
			if err != nil {
				return err
			}
			return printList(c, results, []string{"entries", "blocked", "p50", "p99", "ratio"}, func(r bench.LookupResult) []string {
				return []string{fmt.Sprint(r.N), fmt.Sprint(r.Blocked), fmt.Sprintf("%.2f ms", r.P50), fmt.Sprintf("%.2f ms", r.P99), fmt.Sprintf("%.2f", r.Ratio)}
			})
		}),
	}}
}
