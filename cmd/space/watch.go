package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/feed"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name: "watch", Category: "Entries", Usage: "print changes as they happen", ArgsUsage: "[TYPE] [CONDITION…]",
		Description: "Example: space watch Order state=CLOSED",
		Flags: clientFlags(
			&cli.StringFlag{Name: "on", Value: "arrivals", Usage: "the `KINDS` of change: arrivals, removals, any, or some of written, entered, updated, left, taken, expired, cancelled, died, returned, unlocked"},
			&cli.BoolFlag{Name: "existing", Usage: "begin with the entries that already match"},
			&cli.IntFlag{Name: "max", Usage: "stop after `N` changes", DefaultText: "never"},
			&cli.StringFlag{Name: "resume", Usage: "go on after the `CURSOR` of an earlier watch with the same arguments"},
			durationFlag("keep", "stay resumable for `DURATION` after stopping", feed.DefaultKeep),
		),
		Action: connected(0, -1, watchEntries),
	}
}

func watchEntries(c *cli.Context, s *client.Client) (err error) {
	options := feed.Options{Existing: c.Bool("existing"), Keep: durationOf(c, "keep"), Resume: c.String("resume")}
	if options.Template, err = parseTemplate(c, s, c.Args().Slice()); err != nil {
		return err
	} else if options.On, err = manage.ParseChanges(c.String("on")); err != nil {
		return err
	}
	f, err := feed.Open(c.Context, s, options)
	if err != nil {
		return err
	}
	say("watching %s", options.Template)
	for left := cmp.Or(c.Int("max"), math.MaxInt); left > 0; {
		changes, err := f.Next(c.Context)
		if errors.Is(err, context.Canceled) {
			say("stopped; go on with --resume %s", f.Cursor())
			return nil
		} else if err != nil {
			return err
		}
		changes = changes[:min(len(changes), left)]
		if err := printFeed(c, changes); err != nil {
			return err
		}
		left -= len(changes)
	}
	return nil
}

func printFeed(c *cli.Context, changes []feed.Change) error {
	if !forPeople(c) {
		return printJSON(changes...)
	}
	for _, e := range changes {
		line := fmt.Sprintf("%s  %-9s  %s %s  %s", e.Time.Local().Format(time.TimeOnly), e.Change.Kind, e.Type, e.Change.Source, e.Fields)
		if _, err := fmt.Println(printable(line)); err != nil {
			return err
		}
	}
	return nil
}
