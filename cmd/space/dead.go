package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

func deadCommand() *cli.Command {
	const selection = "ID | TYPE [CONDITION…] | --all"
	flags := func() []cli.Flag {
		return clientFlags(&cli.BoolFlag{Name: "all", Usage: "select the dead entries of every type"})
	}
	return &cli.Command{
		Name: "dead", Category: "Entries", Usage: "deal with entries that ran out of attempts", Description: "Example: space dead list",
		Subcommands: []*cli.Command{{
			Name: "list", Usage: "print dead entries, with their failures", ArgsUsage: "[TYPE] [CONDITION…]",
			Description: "Example: space dead list Order", Flags: flags(), Action: connected(0, -1, listDead),
		}, {
			Name: "retry", Usage: "give dead entries their attempts again, and print how many", ArgsUsage: selection,
			Description: "Example: space dead retry Order customer=ada", Flags: flags(), Action: onDead(manage.RetryDead),
		}, {
			Name: "drop", Usage: "remove dead entries, and print how many", ArgsUsage: selection,
			Description: "Example: space dead drop 42", Flags: flags(), Action: onDead(manage.DropDead),
		}},
	}
}

func deadTemplate(c *cli.Context, s space.Space) (space.Template, error) {
	if id, err := space.ParseID(c.Args().First()); err == nil {
		return space.Template{ID: id}, needArgs(c, 1, 1)
	}
	return parseTemplate(c, s, c.Args().Slice())
}

func listDead(c *cli.Context, s *client.Client) error {
	t, err := deadTemplate(c, s)
	if err != nil {
		return err
	}
	search, err := manage.DeadSearch(c.Context, s, t)
	if err != nil {
		return err
	}
	var page []space.Entry
	for e, err := range space.Scan(c.Context, s, search) {
		if err == nil && len(page) == readPage {
			err, page = printDead(c, page), page[:0]
		}
		if err != nil {
			return err
		}
		page = append(page, e)
	}
	return printDead(c, page)
}

func printDead(c *cli.Context, entries []space.Entry) error {
	for i := range entries {
		entries[i].Change = space.Change{} // so that a queue's copy shows its own id, which retry and drop take
	}
	return printList(c, entries, []string{"id", "type", "worker", "error", "fields"}, func(e space.Entry) []string {
		var last space.Step
		if len(e.Trail) > 0 {
			last = e.Trail[len(e.Trail)-1]
		}
		return []string{e.ID.String(), e.Type, last.Worker, last.Error, e.Fields.String()}
	})
}

func onDead(act func(context.Context, space.Space, space.Template) (int64, error)) cli.ActionFunc {
	return connected(0, -1, func(c *cli.Context, s *client.Client) error {
		if !c.Args().Present() && !c.Bool("all") {
			return errors.New("say which dead entries: give an id, a type, or --all")
		}
		t, err := deadTemplate(c, s)
		if err != nil {
			return err
		}
		n, err := act(c.Context, s, t)
		if n == 0 && err == nil {
			return space.ErrNotFound.Errorf("no dead entry matches")
		} else if n == 0 {
			return err
		}
		return errors.Join(printJSON(n), err)
	})
}
