package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func governanceCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "registry", Category: "Governance", Usage: "keep artifacts, and move them through their lifecycles",
		Subcommands: []*cli.Command{{
			Name: "create", Usage: "make an artifact", ArgsUsage: "NAME [field=value…]",
			Description: "Example: space registry create billing --lifecycle api version=1",
			Flags:       clientFlags(&cli.StringFlag{Name: "lifecycle", Usage: "the `NAME` of a deployed lifecycle", Required: true}),
			Action: changeArtifact(1, -1, func(c *cli.Context, s space.Space, fields space.Fields) (registry.Event, error) {
				return registry.Create(c.Context, s, c.Args().First(), c.String("lifecycle"), fields)
			}),
		}, {
			Name: "update", Usage: "set an artifact's fields", ArgsUsage: "NAME field=value…",
			Description: "Example: space registry update billing version=2", Flags: clientFlags(),
			Action: changeArtifact(2, -1, func(c *cli.Context, s space.Space, fields space.Fields) (registry.Event, error) {
				return registry.Update(c.Context, s, c.Args().First(), fields)
			}),
		}, transitionCommand("promote", "Promote"), transitionCommand("demote", "Demote"), {
			Name: "show", Usage: "print an artifact", ArgsUsage: "NAME",
			Description: "Example: space registry show billing", Flags: clientFlags(), Action: connected(1, 1, showArtifact),
		}, {
			Name: "history", Usage: "print what was done to an artifact, oldest first", ArgsUsage: "NAME",
			Description: "Example: space registry history billing", Flags: clientFlags(),
			Action: connected(1, 1, func(c *cli.Context, s *client.Client) error {
				events, err := registry.History(c.Context, s, c.Args().First())
				if err != nil {
					return err
				}
				return printEvents(c, events...)
			}),
		}},
	}}
}

func transitionCommand(name, action string) *cli.Command {
	return &cli.Command{
		Name: name, Usage: "take the action " + action, ArgsUsage: "NAME",
		Description: "Example: space registry " + name + " billing", Flags: clientFlags(),
		Action: changeArtifact(1, 1, func(c *cli.Context, s space.Space, _ space.Fields) (registry.Event, error) {
			return registry.Do(c.Context, s, c.Args().First(), action)
		}),
	}
}

func changeArtifact(least, most int, change func(*cli.Context, space.Space, space.Fields) (registry.Event, error)) cli.ActionFunc {
	return connected(least, most, func(c *cli.Context, s *client.Client) error {
		fields, err := space.ParseFields(c.Args().Tail(), nil)
		if err != nil {
			return err
		}
		event, err := change(c, s, fields)
		if err != nil {
			return err
		}
		return printEvents(c, event)
	})
}

func showArtifact(c *cli.Context, s *client.Client) error {
	artifact, err := registry.Get(c.Context, s, c.Args().First())
	if err != nil {
		return err
	}
	return printList(c, []registry.Artifact{artifact}, []string{"name", "lifecycle", "state", "since", "fields"}, func(a registry.Artifact) []string {
		return []string{a.Name, a.Lifecycle, a.State, time.UnixMilli(a.Since).Format(time.DateTime), a.Fields.String()}
	})
}

func printEvents(c *cli.Context, events ...registry.Event) error {
	return printList(c, events, []string{"time", "artifact", "by", "event"}, func(e registry.Event) []string {
		return []string{e.Time.Local().Format(time.DateTime), e.Artifact, e.By, e.String()}
	})
}
