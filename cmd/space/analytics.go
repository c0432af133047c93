package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	_ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb" // empty without cgo
	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func analyticsCommands() []*cli.Command {
	zone := func() cli.Flag {
		return &cli.StringFlag{Name: "zone", Usage: "read the schedule in this time `ZONE` (default: UTC)"}
	}
	return []*cli.Command{{
		Name: "analytics", Category: "Governance", Usage: "run SQL over entries and activity, now or on a schedule",
		Subcommands: []*cli.Command{{
			Name: "query", Usage: "run SQL, in which each type is a table", ArgsUsage: "SQL|-",
			Description: "Example: space analytics query 'SELECT state, count(*) AS orders FROM Order GROUP BY state'",
			Flags:       sqlFlags(analytics.DefaultQueryTimeout), Action: connected(1, 1, querySQL),
		}, {
			Name: "export", Usage: "write a query's result, or a table, as CSV or Parquet", ArgsUsage: "SQL|TABLE|- FILE|-",
			Description: "Example: space analytics export Order orders.parquet",
			Flags: sqlFlags(analytics.DefaultQueryTimeout,
				&cli.StringFlag{Name: "format", Usage: "`csv`, parquet or jsonl (default: the file's extension; csv for -)"}),
			Action: connected(2, 2, exportSQL),
		}, {
			Name: "save", Usage: "check a script, and deploy it", ArgsUsage: "NAME FILE|-",
			Description: "Example: space analytics save usage usage.sql --cron '0 0 1 * * ?' --zone Europe/Paris",
			Flags: sqlFlags(analytics.DefaultScriptTimeout, zone(),
				&cli.StringFlag{Name: "cron", Usage: "run it on this `SCHEDULE`, in Quartz's syntax or Unix cron's"},
				&cli.StringFlag{Name: "write", Usage: "publish the last statement's rows as entries of this `TYPE`"}),
			Action: connected(2, 2, saveScript),
		}, {
			Name: "run", Usage: "run a script now, and wait for the end", ArgsUsage: "NAME",
			Description: "Example: space analytics run usage", Flags: clientFlags(), Action: connected(1, 1, runScript),
		}, {
			Name: "list", Usage: "list the scripts",
			Description: "Example: space analytics list", Flags: clientFlags(), Action: connected(0, 0, listScripts),
		}, {
			Name: "show", Usage: "show a script, with its latest runs", ArgsUsage: "NAME",
			Description: "Example: space analytics show usage", Flags: clientFlags(), Action: connected(1, 1, showScript),
		}, {
			Name: "delete", Usage: "remove a script, with its result tables and history", ArgsUsage: "NAME",
			Description: "Example: space analytics delete usage", Flags: clientFlags(),
			Action: connected(1, 1, func(c *cli.Context, s *client.Client) error {
				changes, err := analytics.Delete(c.Context, s, c.Args().First())
				if err != nil {
					return err
				}
				return printChanges(c, changes)
			}),
		}, {
			Name: "schedule", Usage: "print the next times of a cron expression", ArgsUsage: "EXPR",
			Description: "Example: space analytics schedule '0 15 8 ? * MON-FRI' --zone Asia/Kolkata",
			Flags: []cli.Flag{
				zone(),
				&cli.StringFlag{Name: "from", Usage: "start after this `TIME`, in RFC 3339 (default: now)"},
				&cli.IntFlag{Name: "count", Value: 5, Usage: "print up to `N` times"},
			},
			Action: printSchedule,
		}},
	}}
}

func sqlFlags(timeout time.Duration, own ...cli.Flag) []cli.Flag {
	return clientFlags(append(own,
		&cli.StringFlag{Name: "timeout", DefaultText: timeout.String(), Usage: "stop the SQL after this `DURATION`"},
		&cli.StringFlag{Name: "memory", DefaultText: "1GiB, or less on a small node", Usage: "let the SQL use this `SIZE` of memory"})...)
}

func sqlQueryOf(c *cli.Context) (q analytics.Query, err error) {
	if q.Limits, err = analytics.ParseLimits(c.String("timeout"), c.String("memory")); err != nil {
		return q, err
	} else if q.SQL = c.Args().First(); q.SQL == "-" {
		q.SQL, err = readText("-")
	}
	return q, err
}

func querySQL(c *cli.Context, s *client.Client) error {
	q, err := sqlQueryOf(c)
	if err != nil {
		return err
	} else if !forPeople(c) {
		return api.Export(c.Context, s.URL(), q, analytics.JSONLines, os.Stdout)
	}
	result, err := api.Query(c.Context, s.URL(), q)
	if err != nil {
		return err
	} else if len(result.Rows) == 0 {
		say("no rows")
	}
	var header []string
	for _, column := range result.Columns {
		header = append(header, column.Name)
	}
	return printList(c, result.Rows, header, func(row space.Fields) (cells []string) {
		for _, value := range row.All() {
			cells = append(cells, analytics.CellText(value))
		}
		return cells
	})
}

func exportSQL(c *cli.Context, s *client.Client) error {
	q, err := sqlQueryOf(c)
	if err != nil {
		return err
	} else if len(strings.Fields(q.SQL)) == 1 {
		q.SQL = "FROM " + q.SQL
	}
	name := c.Args().Get(1)
	if name == "-" {
		return api.Export(c.Context, s.URL(), q, analytics.Format(cmp.Or(c.String("format"), "csv")), os.Stdout)
	}
	format := cmp.Or(c.String("format"), strings.ToLower(strings.TrimPrefix(filepath.Ext(name), ".")))
	// A failure leaves any earlier file of that name as it was.
	partial, err := os.Create(name + "." + rand.Text()[:8] + ".partial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial.Name())
	if err := cmp.Or(api.Export(c.Context, s.URL(), q, analytics.Format(format), partial), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), name)
}

func saveScript(c *cli.Context, s *client.Client) error {
	script := analytics.Script{Name: c.Args().First(), Cron: c.String("cron"), Zone: c.String("zone"), Write: c.String("write")}
	var limitsErr, fileErr error
	script.Limits, limitsErr = analytics.ParseLimits(c.String("timeout"), c.String("memory"))
	script.SQL, fileErr = readText(c.Args().Get(1))
	if err := cmp.Or(limitsErr, fileErr); err != nil {
		return err
	}
	changes, err := analytics.Save(c.Context, s, script)
	if err != nil {
		return fmt.Errorf("saving %s: %w", c.Args().Get(1), err)
	} else if err := printChanges(c, changes); err != nil {
		return err
	}
	return awaitWorkers(c.Context, s, script.Name)
}

func runScript(c *cli.Context, s *client.Client) error {
	run, err := analytics.RunNow(c.Context, s, c.Args().First())
	if err != nil {
		return err
	} else if err := printScriptRuns(c, run); err != nil || run.Status == analytics.Succeeded {
		return err
	}
	return fmt.Errorf("script %s failed: %s", run.Script, printable(run.Error))
}

func printScriptRuns(c *cli.Context, runs ...analytics.Run) error {
	return printList(c, runs, []string{"run", "status", "due", "started", "took", "written", "error"}, func(r analytics.Run) []string {
		return []string{
			strconv.FormatInt(r.Number, 10), string(r.Status), scheduleTime(r.Tick), scheduleTime(r.Started),
			r.Duration().String(), strconv.FormatInt(r.Written, 10), r.Error,
		}
	})
}

func scheduleTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func listScripts(c *cli.Context, s *client.Client) error {
	scripts, err := analytics.List(c.Context, s)
	if err != nil {
		return err
	}
	return printScripts(c, scripts...)
}

func printScripts(c *cli.Context, scripts ...analytics.Info) error {
	return printList(c, scripts, []string{"script", "schedule", "next", "last run", "writes", "tables"}, func(info analytics.Info) []string {
		last := ""
		if len(info.Runs) > 0 {
			last = string(info.Runs[0].Status)
		}
		return []string{info.Name, strings.TrimSpace(info.Cron + " " + info.Zone), scheduleTime(info.Next), last, info.Write, strings.Join(info.Tables, ", ")}
	})
}

func showScript(c *cli.Context, s *client.Client) error {
	const shownRuns = 10
	info, err := analytics.Show(c.Context, s, c.Args().First())
	if err != nil {
		return err
	} else if err := printScripts(c, info); err != nil || !forPeople(c) {
		return err
	}
	for line := range strings.SplitSeq("\n"+strings.TrimSpace(info.SQL)+"\n", "\n") {
		fmt.Println(printable(strings.ReplaceAll(line, "\t", "    ")))
	}
	return printScriptRuns(c, info.Runs[:min(len(info.Runs), shownRuns)]...)
}

func printSchedule(c *cli.Context) error {
	const maxCount = 100_000
	if err := needArgs(c, 1, 1); err != nil {
		return err
	} else if c.Int("count") < 1 || c.Int("count") > maxCount {
		return fmt.Errorf("--count must be from 1 to %d", maxCount)
	}
	times, err := schedule.Parse(c.Args().First(), c.String("zone"))
	if err != nil {
		return err
	}
	from := time.Now()
	if c.IsSet("from") {
		if from, err = time.Parse(time.RFC3339, c.String("from")); err != nil {
			return errors.New("--from needs a time in RFC 3339, such as 2027-01-15T10:00:00Z")
		}
	}
	var lines strings.Builder
	for _, t := range times.Upcoming(from, c.Int("count")) {
		lines.WriteString(scheduleTime(t) + "\n")
	}
	if lines.Len() == 0 {
		say("the schedule names no later time")
	}
	_, err = fmt.Print(&lines)
	return err
}
