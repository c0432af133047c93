package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench/rulebench"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

func rulesCommands() []*cli.Command {
	contextFlag := &cli.StringFlag{Name: "context", Usage: "for VEPL: chronicle, immediate or strict-immediate"}
	return []*cli.Command{{
		Name: "rules", Category: "Governance", Usage: "check and test SiddhiQL and VEPL files, with no server",
		Subcommands: []*cli.Command{{
			Name: "check", Usage: "say what a rule file reads and writes, or what is wrong with it", ArgsUsage: "FILE",
			Description: "Example: space rules check unstable-api.siddhi",
			Flags:       []cli.Flag{contextFlag, jsonFlag()},
			Action:      checkRule,
		}, {
			Name: "test", Usage: "print the entries that a rule file would write", ArgsUsage: "FILE --events FILE|-",
			Description: "The events are printed entries. A time may also be Unix milliseconds, and a line with only a time moves the clock.\n\n" +
				"Example: space read ApiCall --all | space rules test errors.siddhi --events - --trace",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "events", Usage: "the `FILE` of entries, or - for standard input"},
				&cli.StringSliceFlag{Name: "observe", Usage: "print the streams `A,B` in place of the rule's outputs"},
				contextFlag,
				&cli.BoolFlag{Name: "trace", Usage: "show each event, capture and match on standard error", DisableDefaultText: true},
				&cli.StringFlag{Name: "event-time", Usage: "run the clock by this `FIELD` of the entries"},
				durationFlag("lateness", "with --event-time, how long to wait for entries that are out of order", 0),
				jsonFlag(),
			},
			Action: testRule,
		}},
	}}
}

func ruleOf(c *cli.Context) (rules.Rule, error) {
	if err := needArgs(c, 1, 1); err != nil {
		return rules.Rule{}, err
	} else if name := c.Args().First(); slices.Contains([]string{".yaml", ".yml", ".xml"}, filepath.Ext(name)) {
		return rules.Rule{}, fmt.Errorf("%s is a descriptor: check it with `space deploy --dry-run %[1]s`", name)
	}
	file, err := os.Open(c.Args().First())
	if err != nil {
		return rules.Rule{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, descriptor.MaxSize)) // the compiler's limit is lower
	return rules.Rule{File: file.Name(), Source: descriptor.Text(data), Context: vepl.Context(c.String("context"))}, err
}

func checkRule(c *cli.Context) error {
	rule, err := ruleOf(c)
	if err != nil {
		return err
	}
	summary, err := rules.Check(rule)
	if err != nil {
		return err
	}
	return printList(c, []rules.Summary{summary}, []string{"file", "queries", "reads", "writes"}, func(s rules.Summary) []string {
		return []string{s.File, fmt.Sprint(len(s.Queries)), strings.Join(s.Reads, ", "), strings.Join(s.Writes, ", ")}
	})
}

func testRule(c *cli.Context) error {
	rule, err := ruleOf(c)
	if err != nil {
		return err
	}
	rule.EventTime.Field, rule.EventTime.Lateness = c.String("event-time"), durationOf(c, "lateness")
	events := os.Stdin
	switch name := c.String("events"); {
	case name == "":
		return errors.New("name the entries to test with: --events FILE, or --events - for standard input")
	case rule.EventTime.Lateness != 0 && rule.EventTime.Field == "":
		return errors.New("--lateness needs --event-time")
	case name != "-":
		if events, err = os.Open(name); err != nil {
			return err
		}
		defer events.Close()
	}
	out := bufio.NewWriter(os.Stdout)
	var line []byte
	trial := rules.Trial{Rule: rule, Trace: c.Bool("trace")}
	trial.Observe = strings.FieldsFunc(strings.Join(c.StringSlice("observe"), ","), func(r rune) bool { return r == ',' || r == ' ' })
	trial.Print = func(entry space.Fields) error {
		line = append(space.Map(entry).AppendJSON(line[:0]), '\n')
		_, err := out.Write(line)
		return err
	}
	trial.Log = func(line string) {
		_ = out.Flush() // keeps the two in order; an error is met again below
		say("%s", line)
	}
	return errors.Join(trial.Run(c.Context, space.ReadObjects(events)), out.Flush())
}

func rulesBench() []*cli.Command {
	return []*cli.Command{{
		Name: "rules", Usage: "time the rule engine alone or, with --node, through a space",
		Description: "Each run checks its rows against the counts and sums that Siddhi gives.\n\nExample: space bench rules --node",
		Flags: clientFlags(
			&cli.BoolFlag{Name: "node", Usage: "deploy the window workload and a demotion rule, and time those", DisableDefaultText: true},
			&cli.BoolFlag{Name: "encoded", Usage: "give the engine entries to decode, as a worker does, and not values", DisableDefaultText: true},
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
