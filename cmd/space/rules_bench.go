package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench/rulebench"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func rulesBench() []*cli.Command {
	return []*cli.Command{{
		Name: "rules", Usage: "time the rule engine alone or, with --node, through a space",
		Description: "Each run checks its rows against the counts and sums that Siddhi gives.\n\nExample: space bench rules --node",
		Flags: clientFlags(
			&cli.BoolFlag{Name: "node", Usage: "deploy the window workload and a demotion rule, and time those"},
			&cli.BoolFlag{Name: "encoded", Usage: "give the engine entries to decode, as a worker does, and not values"},
		),
		Action: func(c *cli.Context) error {
			tuneGarbageCollector()
			if c.Bool("node") {
				return connected(0, 0, func(c *cli.Context, s *client.Client) error {
					results, err := rulebench.ThroughNode(c.Context, s)
					return errors.Join(printRuleResults(c, results), err)
				})(c)
			} else if err := needArgs(c, 0, 0); err != nil {
				return err
			}
			results, err := rulebench.Alone(c.Context, c.Bool("encoded"))
			return errors.Join(printRuleResults(c, results), err)
		},
	}}
}

func printRuleResults(c *cli.Context, results []rulebench.Result) error {
	return printList(c, results, []string{"workload", "events", "rows", "sum", "speed"}, func(r rulebench.Result) []string {
		speed := fmt.Sprintf("%.0f events/s", r.PerSecond)
		if r.P50 > 0 {
			speed = fmt.Sprintf("p50 %.2f ms", r.P50)
		}
		return []string{r.Workload, fmt.Sprint(r.Events), fmt.Sprint(r.Rows), fmt.Sprint(r.Sum), speed}
	})
}
