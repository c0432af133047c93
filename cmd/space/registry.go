package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

func governanceCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "registry", Category: "Governance", Usage: "keep artifacts, and move them through their lifecycles",
		Subcommands: append(append(artifactCommands(), lifecycleChangeCommands()...), registryViewCommands()...),
	}, networkCommand(), collectionCommand(), policyCommand()}
}

func artifactCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "create", Usage: "make an artifact", ArgsUsage: "NAME [field=value…]",
		Description: "Example: space registry create billing --lifecycle api version=1",
		Flags:       clientFlags(&cli.StringFlag{Name: "lifecycle", Usage: "the `NAME` of a deployed lifecycle to attach"}),
		Action:      changeArtifactFields(registry.OpCreate, 1),
	}, {
		Name: "update", Usage: "set an artifact's fields; field:=null removes one", ArgsUsage: "NAME field=value…",
		Description: "Example: space registry update billing version=2", Flags: clientFlags(),
		Action: changeArtifactFields(registry.OpUpdate, 2),
	}, {
		Name: "delete", Usage: "remove an artifact, and keep its history", ArgsUsage: "NAME",
		Description: "Example: space registry delete billing", Flags: clientFlags(),
		Action: changeArtifact(1, 1, func(c *cli.Context, s space.Space) (registry.Event, error) {
			return registry.Delete(c.Context, s, c.Args().First())
		}),
	},
		attachmentCommand(registry.OpAttach, "put an artifact in a lifecycle's initial state"),
		attachmentCommand(registry.OpDetach, "take an artifact out of a lifecycle"),
		{
			Name: "prune", Usage: "drop the history that is older than an age", ArgsUsage: "AGE",
			Description: "Example: space registry prune 365d", Flags: clientFlags(),
			Action: changeArtifact(1, 1, func(c *cli.Context, s space.Space) (registry.Event, error) {
				age, err := space.ParseDuration(c.Args().First())
				if err != nil {
					return registry.Event{}, err
				}
				return registry.Prune(c.Context, s, time.Now().Add(-age))
			}),
		},
	}
}

func changeArtifactFields(operation registry.Operation, least int) cli.ActionFunc {
	return changeArtifact(least, -1, func(c *cli.Context, s space.Space) (registry.Event, error) {
		fields, err := space.ParseFields(c.Args().Tail(), nil)
		if err != nil {
			return registry.Event{}, err
		}
		return registry.Submit(c.Context, s, registry.ArtifactChange{Operation: operation, Artifact: c.Args().First(), Lifecycle: c.String("lifecycle"), Fields: fields})
	})
}

func attachmentCommand(operation registry.Operation, usage string) *cli.Command {
	return &cli.Command{
		Name: string(operation), Usage: usage, ArgsUsage: "NAME LIFECYCLE",
		Description: "Example: space registry " + string(operation) + " billing api",
		Flags:       clientFlags(&cli.StringFlag{Name: "lifecycle", Usage: "the lifecycle's `NAME`, in place of the argument"}),
		Action: changeArtifact(1, 2, func(c *cli.Context, s space.Space) (registry.Event, error) {
			if c.IsSet("lifecycle") == (c.NArg() == 2) {
				return registry.Event{}, errors.New("name one lifecycle, after the artifact or with --lifecycle")
			}
			return registry.Submit(c.Context, s, registry.ArtifactChange{Operation: operation, Artifact: c.Args().First(), Lifecycle: c.Args().Get(1) + c.String("lifecycle")})
		}),
	}
}

func lifecycleChangeCommands() []*cli.Command {
	undo := func(usage string) cli.Flag {
		return &cli.BoolFlag{Name: "undo", Usage: usage}
	}
	return []*cli.Command{
		lifecycleChangeCommand("promote", "take the action Promote", "", "", func(c *registry.LifecycleChange, _ string) { c.Action = "Promote" }),
		lifecycleChangeCommand("demote", "take the action Demote", "", "", func(c *registry.LifecycleChange, _ string) { c.Action = "Demote" }),
		lifecycleChangeCommand("do", "take any action", "ACTION", "Publish", func(c *registry.LifecycleChange, action string) { c.Action = action }),
		lifecycleChangeCommand("check", "tick a check item", "ITEM", "'Code Completed'",
			func(c *registry.LifecycleChange, item string) { c.Check = item }, undo("untick it")),
		lifecycleChangeCommand("vote", "vote for an action", "ACTION", "Promote",
			func(c *registry.LifecycleChange, action string) { c.Action, c.Vote = action, true }, undo("withdraw the vote")),
	}
}

// lifecycleChangeCommand returns a command that takes an artifact's name and,
// unless that is empty, the operand that fill is given.
func lifecycleChangeCommand(name, usage, operand, example string, fill func(*registry.LifecycleChange, string), flags ...cli.Flag) *cli.Command {
	args := strings.TrimSpace("NAME " + operand)
	n := len(strings.Fields(args))
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: args, Description: strings.TrimSpace("Example: space registry " + name + " billing " + example),
		Flags: clientFlags(append(flags,
			&cli.StringFlag{Name: "lifecycle", Usage: "the lifecycle's `NAME`, if the change would fit several"},
			&cli.StringFlag{Name: "from", Usage: "refuse unless the artifact is in `STATE`"},
		)...),
		Action: changeArtifact(n, n, func(c *cli.Context, s space.Space) (registry.Event, error) {
			change := registry.LifecycleChange{Artifact: c.Args().First(), Lifecycle: c.String("lifecycle"), FromState: c.String("from"), Undo: c.Bool("undo")}
			fill(&change, c.Args().Get(1))
			return registry.Submit(c.Context, s, change)
		}),
	}
}

func changeArtifact(least, most int, change func(*cli.Context, space.Space) (registry.Event, error)) cli.ActionFunc {
	return connected(least, most, func(c *cli.Context, s *client.Client) error {
		event, err := change(c, s)
		if err != nil {
			return err
		}
		return printArtifactEvents(c, event)
	})
}

func registryViewCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "list", Usage: "print the artifacts whose fields match", ArgsUsage: "[COND…]",
		Description: "Example: space registry list --state Production team=payments",
		Flags: clientFlags(
			&cli.StringFlag{Name: "lifecycle", Usage: "only those in the lifecycle `NAME`"},
			&cli.StringFlag{Name: "state", Usage: "only those in `STATE`"},
		),
		Action: connected(0, -1, listArtifacts),
	}, {
		Name: "show", Usage: "print an artifact, with its actions and what blocks them", ArgsUsage: "NAME",
		Description: "Example: space registry show billing", Flags: clientFlags(), Action: connected(1, 1, showArtifact),
	}, {
		Name: "history", Usage: "print what was done to an artifact, oldest first", ArgsUsage: "NAME",
		Description: "Example: space registry history billing", Flags: clientFlags(),
		Action: connected(1, 1, func(c *cli.Context, s *client.Client) error {
			events, err := registry.History(c.Context, s, c.Args().First())
			if err != nil {
				return err
			}
			return printArtifactEvents(c, events...)
		}),
	}, {
		Name: "lifecycles", Usage: "print the deployed lifecycles", Description: "Example: space registry lifecycles", Flags: clientFlags(),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			lifecycles, err := registry.Lifecycles(c.Context, s)
			if err != nil {
				return err
			}
			return printLifecycles(c, lifecycles...)
		}),
	}, {
		Name: "inspect", Usage: "print a WSO2 lifecycle file as it would be deployed; needs no server", ArgsUsage: "FILE",
		Description: "Example: space registry inspect ServiceLifeCycle.xml", Flags: []cli.Flag{jsonFlag()}, Action: inspectLifecycle,
	}}
}

func listArtifacts(c *cli.Context, s *client.Client) error {
	where, err := space.ParseConds(c.Args().Slice(), nil)
	if err != nil {
		return err
	}
	artifacts, err := registry.List(c.Context, s, registry.Filter{Lifecycle: c.String("lifecycle"), State: c.String("state"), Where: where})
	if err != nil {
		return err
	}
	return printArtifacts(c, artifacts...)
}

func printArtifacts(c *cli.Context, artifacts ...registry.Artifact) error {
	return printList(c, artifacts, []string{"name", "lifecycle", "state", "since", "fields"}, func(a registry.Artifact) []string {
		var lifecycles, states, times []string
		for _, stay := range a.Stays() {
			lifecycles, states = append(lifecycles, stay.Lifecycle), append(states, stay.State)
			times = append(times, time.UnixMilli(stay.Since).Format(time.DateTime))
		}
		return []string{a.Name, strings.Join(lifecycles, ", "), strings.Join(states, ", "), strings.Join(times, ", "), a.Fields.String()}
	})
}

func showArtifact(c *cli.Context, s *client.Client) error {
	report, err := registry.Describe(c.Context, s, c.Args().First(), time.Now())
	if err != nil {
		return err
	} else if !forPeople(c) {
		return printJSON(report)
	} else if err := printArtifacts(c, report.Artifact); err != nil {
		return err
	}
	var rows [][]string
	for _, checkpoint := range report.Checkpoints {
		rows = append(rows, []string{checkpoint.Lifecycle, "checkpoint", checkpoint.Name, checkpoint.Colour})
	}
	for _, item := range report.Items {
		rows = append(rows, []string{item.Lifecycle, "item", item.Name, map[bool]string{true: "ticked", false: "not ticked"}[item.Checked]})
	}
	for _, action := range report.Actions {
		status := []string{"to " + action.To}
		if len(action.Roles) > 0 {
			status = append(status, "for "+strings.Join(action.Roles, " or "))
		}
		for _, obstacle := range action.Blocked {
			status = append(status, obstacle.Reason)
		}
		rows = append(rows, []string{action.Lifecycle, "action", action.Action, strings.Join(status, "; ")})
	}
	fmt.Println()
	return printList(c, rows, []string{"lifecycle", "kind", "name", "status"}, func(row []string) []string { return row })
}

func printArtifactEvents(c *cli.Context, events ...registry.Event) error {
	return printList(c, events, []string{"time", "artifact", "by", "event"}, func(e registry.Event) []string {
		return []string{e.Time.Local().Format(time.DateTime), e.Artifact, e.By, e.String()}
	})
}

func inspectLifecycle(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	file := c.Args().First()
	doc := descriptor.Doc{Source: descriptor.Source{Files: os.DirFS(filepath.Dir(file))}}
	data, err := doc.ReadFile(filepath.Base(file))
	if err != nil {
		return err
	}
	lifecycle, err := registry.ParseXML(file, data)
	if err != nil {
		return err
	}
	return printLifecycles(c, lifecycle)
}

func printLifecycles(c *cli.Context, lifecycles ...registry.Lifecycle) error {
	var rows [][]string
	for _, l := range lifecycles {
		for _, warning := range l.Warnings() {
			say("%s", warning)
		}
		for _, state := range l.States {
			var actions []string
			for _, t := range state.Transitions {
				actions = append(actions, t.Action+" → "+t.To)
			}
			rows = append(rows, []string{l.Name, state.Name, strconv.FormatBool(state.Name == l.Initial), strings.Join(actions, ", ")})
		}
	}
	if !forPeople(c) {
		return printJSON(lifecycles...)
	}
	return printList(c, rows, []string{"lifecycle", "state", "initial", "actions"}, func(row []string) []string { return row })
}
