package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func activityCommands() []*cli.Command {
	contextType := &cli.StringFlag{Name: "context-type", Value: string(activity.Conversation), Usage: "the context's `TYPE`: Conversation, Endpoint, Message or Link"}
	from := &cli.StringFlag{Name: "from", Usage: "the earliest `TIME`: RFC 3339, Unix milliseconds, or an age such as 15m"}
	to := &cli.StringFlag{Name: "to", Usage: "the latest `TIME`"}
	return []*cli.Command{{
		Name: "activity", Category: "Governance", Usage: "store what services did, and look it up",
		Subcommands: []*cli.Command{{
			Name: "descriptor", Usage: "print the descriptor for response times, SLA situations, traces and dependencies",
			Description: "Example: space activity descriptor > monitoring.yaml && space deploy monitoring.yaml",
			Action: func(c *cli.Context) error {
				if err := needArgs(c, 0, 0); err != nil {
					return err
				}
				_, err := os.Stdout.WriteString(analysis.Descriptor)
				return err
			},
		}, {
			Name: "store", Usage: "store units of activity, in RTGov's JSON: all, or none", ArgsUsage: "FILE|-",
			Description: "Example: space activity store units.json", Flags: clientFlags(), Action: connected(1, 1, storeActivity),
		}, {
			Name: "unit", Usage: "print a unit", ArgsUsage: "ID",
			Description: "Example: space activity unit 32c5f3b8-9943-4202-a514-32422cd1eb2f", Flags: clientFlags(), Action: connected(1, 1, showActivityUnit),
		}, {
			Name: "find", Usage: "print activities, oldest first", ArgsUsage: "[TYPE]",
			Description: "Example: space activity find ResponseSent --from 15m --where 'responseTime > 200'",
			Flags: clientFlags(
				&cli.StringFlag{Name: "context", Usage: "the `VALUE` of a context"}, contextType, from, to,
				&cli.StringFlag{Name: "where", Usage: "an expr-lang `CONDITION`"},
				&cli.IntFlag{Name: "max", Usage: "print only the newest `N`", DefaultText: "all"},
			),
			Action: connected(0, 1, findActivity),
		}, {
			Name: "trace", Usage: "print the call trace of a context", ArgsUsage: "VALUE",
			Description: "Example: space activity trace order-17", Flags: clientFlags(contextType), Action: connected(1, 1, traceActivity),
		}, {
			Name: "dependencies", Usage: "print which services call which", ArgsUsage: "[SERVICE]",
			Description: "Example: space activity dependencies --from 1h --svg > services.svg",
			Flags:       clientFlags(from, to, &cli.BoolFlag{Name: "svg", Usage: "draw the graph"}),
			Action:      connected(0, 1, showDependencies),
		}, {
			Name: "status", Usage: "print what the store holds", Description: "Example: space activity status",
			Flags: clientFlags(), Action: connected(0, 0, showActivityStatus),
		}},
	}}
}

func storeActivity(c *cli.Context, s *client.Client) error {
	file, err := openInput(c.Args().First())
	if err != nil {
		return err
	}
	defer file.Close()
	units, err := activity.ReadUnits(file)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	} else if err := activity.Store(c.Context, s, units); err != nil {
		return err
	}
	type receipt struct {
		ID         string `json:"id"`
		Activities int    `json:"activities"`
	}
	receipts := make([]receipt, len(units))
	for i, u := range units {
		receipts[i] = receipt{u.ID, len(u.Activities)}
	}
	return printList(c, receipts, []string{"unit", "activities"}, func(r receipt) []string { return []string{r.ID, strconv.Itoa(r.Activities)} })
}

func showActivityUnit(c *cli.Context, s *client.Client) error {
	unit, err := archive.Unit(c.Context, s, c.Args().First())
	if err != nil {
		return err
	} else if forPeople(c) {
		return printActivities(c, unit.Activities)
	}
	return printJSON(unit)
}

func findActivity(c *cli.Context, s *client.Client) error {
	from, to, err := activityPeriod(c)
	if err != nil {
		return err
	}
	q := archive.Query{Type: c.Args().First(), From: from, To: to, Where: c.String("where"), Max: c.Int("max")}
	if c.IsSet("context") {
		q.Contexts = []activity.Context{activityContext(c, c.String("context"))}
	}
	found, err := archive.Find(c.Context, s, q)
	if err != nil {
		return err
	} else if len(found) == 0 {
		return space.ErrNotFound.Errorf("no activity matches")
	}
	return printActivities(c, found)
}

func activityContext(c *cli.Context, value string) activity.Context {
	return activity.Context{Type: activity.ContextType(c.String("context-type")), Value: value}
}

func activityPeriod(c *cli.Context) (from, to time.Time, _ error) {
	from, fromErr := activityTime(c.String("from"))
	to, toErr := activityTime(c.String("to"))
	return from, to, cmp.Or(fromErr, toErr)
}

func activityTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	} else if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(millis), nil
	} else if age, err := space.ParseDuration(text); err == nil {
		return time.Now().Add(-age), nil
	} else if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	return time.Time{}, space.ErrInvalid.Errorf("%.40q is not a time: use RFC 3339, Unix milliseconds, or an age such as 15m", text)
}

func printActivities(c *cli.Context, found []activity.Activity) error {
	return printList(c, found, []string{"time", "type", "service", "operation", "principal", "detail", "unit"}, func(a activity.Activity) []string {
		detail := cmp.Or(a.Fault, a.Message, a.Destination, a.VariableName, a.ProcessType, a.CustomType)
		if detail == "" && a.Other.Len() > 0 {
			detail = a.Other.String()
		}
		return []string{a.Time().Local().Format("2006-01-02 15:04:05.000"), a.Type, a.ServiceType, a.Operation, a.Principal, fmt.Sprintf("%.80s", detail), a.UnitID}
	})
}

func traceActivity(c *cli.Context, s *client.Client) error {
	trace, err := analysis.TraceOf(c.Context, s, activityContext(c, c.Args().First()))
	switch {
	case err != nil:
		return err
	case len(trace.Tasks) == 0:
		return space.ErrNotFound.Errorf("no activity has the %s %.80q", c.String("context-type"), c.Args().First())
	case !forPeople(c):
		return printJSON(trace)
	}
	var rows [][]string
	for depth, n := range trace.All() {
		rows = append(rows, []string{strings.Repeat("  ", depth) + n.Label(), fmt.Sprintf("%d ms", n.Duration), fmt.Sprintf("%d%%", n.Percentage), cmp.Or(n.Fault, string(n.Status))})
	}
	return printList(c, rows, []string{"call or task", "duration", "share", "problem"}, func(row []string) []string { return row })
}

func showDependencies(c *cli.Context, s *client.Client) error {
	from, to, err := activityPeriod(c)
	if err != nil {
		return err
	}
	graph, err := analysis.GraphOf(c.Context, s, analysis.Scope{From: from, To: to, Service: c.Args().First()})
	switch {
	case err != nil:
		return err
	case c.Bool("svg"):
		return graph.WriteSVG(os.Stdout, 0)
	case len(graph.Dependencies) == 0:
		return space.ErrNotFound.Errorf("no service has called another")
	}
	return printList(c, graph.Dependencies, []string{"from", "to", "calls", "faults", "average", "max"}, func(d analysis.Dependency) []string {
		return []string{d.From.String(), d.To.String(), fmt.Sprint(d.Count), fmt.Sprint(d.Faults), fmt.Sprintf("%.1f ms", d.Average), fmt.Sprintf("%d ms", d.Max)}
	})
}

func showActivityStatus(c *cli.Context, s *client.Client) error {
	status, err := archive.StatusOf(c.Context, s)
	if err != nil {
		return err
	} else if status.Warning != "" {
		say("%s", status.Warning)
	}
	return printList(c, []archive.Status{status}, []string{"activities", "pending", "size", "budget", "retention", "expired", "evicted"}, func(st archive.Status) []string {
		return []string{
			humanize.Comma(st.Activities), humanize.Comma(st.Pending), humanize.IBytes(uint64(st.Bytes)), humanize.IBytes(uint64(st.Budget)),
			time.Duration(st.RetainSeconds * float64(time.Second)).String(), humanize.Comma(st.Expired), humanize.Comma(st.Evicted),
		}
	})
}
