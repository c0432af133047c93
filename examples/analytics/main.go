// Command analytics shows a script that rolls up calls per API, and whose report
// triggers a rule.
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
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	_ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed analytics.yaml usage.sql failing-api.siddhi
var files embed.FS

type call struct {
	API            string
	Started        time.Time
	Status, Millis int
}

func (call) EntryType() string { return "ApiCall" }

type alert struct {
	API           string
	Calls, Faults int
}

func (alert) EntryType() string { return "FailingApi" }

func main() {
	demo.Main(cluster.Config{}, func(ctx context.Context, s space.Space) error { return run(ctx, s, os.Stdout) })
}

func run(ctx context.Context, s space.Space, out io.Writer) error {
	if err := demo.Deploy(ctx, s, files, "analytics.yaml"); err != nil {
		return err
	}
	today := time.Now().UTC().Truncate(24 * time.Hour)
	for _, calls := range [][]call{dayOfCalls(today.AddDate(0, 0, -2), 100), dayOfCalls(today.AddDate(0, 0, -1), 4)} {
		if _, err := space.WriteMany(ctx, s, calls); err != nil {
			return err
		}
		ran, err := analytics.RunNow(ctx, s, "usage")
		if err != nil {
			return err
		} else if ran.Status != analytics.Succeeded {
			return fmt.Errorf("the script failed: %s", ran.Error)
		}
		fmt.Fprintf(out, "Reported %d calls; run %d took %s\n", len(calls), ran.Number, ran.Duration())
	}
	failing, err := space.Take[alert](ctx, s, space.Wait(time.Minute))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "The rule fired: %s failed %d of %d calls\n\n", failing.Value.API, failing.Value.Faults, failing.Value.Calls)
	return printDays(ctx, s, out)
}

// dayOfCalls returns a call to each API every 30 seconds. Of those to billing,
// one in faultEvery fails.
func dayOfCalls(day time.Time, faultEvery int) (calls []call) {
	for i := range 2 * 60 * 24 {
		started, status := day.Add(time.Duration(i)*30*time.Second), 200
		if i%faultEvery == 0 {
			status = 503
		}
		calls = append(calls, call{"billing", started, status, 40 + i%21}, call{"search", started, 200, 5 + i%11})
	}
	return calls
}

func printDays(ctx context.Context, s space.Space, out io.Writer) error {
	dir, err := os.MkdirTemp("", "tuplegrid")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	days := analytics.Query{SQL: "SELECT day, api, calls, faults, round(millis / calls) AS mean_millis FROM per_day ORDER BY day, api"}
	return analytics.NewEngine(dir).Export(ctx, s, "", days, analytics.CSV, out)
}
