package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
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
				&cli.BoolFlag{Name: "trace", Usage: "show each event, capture and match on standard error"},
				&cli.StringFlag{Name: "event-time", Usage: "run the clock by this `FIELD` of the entries"},
				durationFlag("lateness", "with --event-time, how long to wait for entries that are out of order", 0),
				jsonFlag(),
			},
			Action: testRule,
		}},
	}}
}

func ruleOf(c *cli.Context) (rules.Rule, error) {
	name := c.Args().First()
	if err := needArgs(c, 1, 1); err != nil {
		return rules.Rule{}, err
	} else if slices.Contains([]string{".yaml", ".yml", ".xml"}, filepath.Ext(name)) {
		return rules.Rule{}, fmt.Errorf("%s is a descriptor: check it with `space deploy --dry-run %[1]s`", name)
	} else if name == "-" {
		return rules.Rule{}, errors.New("a rule must be a file, since its name says which language it is in")
	}
	source, err := readText(name)
	return rules.Rule{File: name, Source: source, Context: vepl.Context(c.String("context"))}, err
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
	if c.String("events") == "" {
		return errors.New("name the entries to test with: --events FILE, or --events - for standard input")
	} else if rule.EventTime.Lateness != 0 && rule.EventTime.Field == "" {
		return errors.New("--lateness needs --event-time")
	}
	events, err := openInput(c.String("events"))
	if err != nil {
		return err
	}
	defer events.Close()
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
