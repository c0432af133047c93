package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func collectionCommand() *cli.Command {
	where := func() cli.Flag { return &cli.StringFlag{Name: "where", Usage: "only the items for which `EXPR` holds"} }
	return &cli.Command{
		Name: "collection", Category: "Governance", Usage: "look at active collections",
		Subcommands: []*cli.Command{{
			Name: "list", Usage: "print the collections, with their sizes", Description: "Example: space collection list",
			Flags: clientFlags(), Action: connected(0, 0, listCollections),
		}, {
			Name: "show", Usage: "print a collection's items, oldest first, or the one with a key", ArgsUsage: "NAME [KEY…]",
			Description: "Example: space collection show situations --where \"severity == 'High'\" --max 10",
			Flags: clientFlags(where(),
				&cli.IntFlag{Name: "max", Usage: "only the newest `N`", DefaultText: "all"},
				&cli.BoolFlag{Name: "oldest", Usage: "with --max, the oldest instead"},
				&cli.BoolFlag{Name: "reverse", Usage: "print the newest first"},
			),
			Action: connected(1, -1, showCollection),
		}, {
			Name: "remove", Usage: "remove an item, such as a situation that is resolved", ArgsUsage: "NAME ID",
			Description: "Example: space collection remove situations 4711", Flags: clientFlags(),
			Action: connected(2, 2, func(c *cli.Context, s *client.Client) error {
				id, err := space.ParseID(c.Args().Get(1))
				if err != nil {
					return err
				}
				return collection.Remove(c.Context, s, c.Args().First(), id)
			}),
		}, {
			Name: "watch", Usage: "print each insertion, update and removal", ArgsUsage: "NAME",
			Description: "Example: space collection watch debtors --existing",
			Flags: clientFlags(where(),
				&cli.BoolFlag{Name: "existing", Usage: "begin with the items that are there"},
				&cli.IntFlag{Name: "max", Usage: "stop after `N` changes", DefaultText: "never"},
			),
			Action: connected(1, 1, watchCollection),
		}},
	}
}

func listCollections(c *cli.Context, s *client.Client) error {
	summaries, err := collection.List(c.Context, s)
	if err != nil {
		return err
	}
	return printList(c, summaries, []string{"name", "kind", "items", "deployment", "parent", "problem"}, func(s collection.Summary) []string {
		return []string{s.Name, s.Kind, strconv.FormatInt(s.Items, 10), s.Deployment, s.Parent, s.Problem}
	})
}

func showCollection(c *cli.Context, s *client.Client) (err error) {
	var key []space.Value
	for _, part := range c.Args().Tail() {
		key = append(key, space.String(part))
	}
	items := make([]collection.Item, 1)
	if key == nil {
		query := collection.Query{Where: c.String("where"), Max: c.Int("max"), Oldest: c.Bool("oldest"), Reverse: c.Bool("reverse")}
		items, err = collection.Read(c.Context, s, c.Args().First(), query)
	} else if c.IsSet("where") {
		err = space.ErrInvalid.Errorf("give a key or --where, not both")
	} else {
		items[0], err = collection.Get(c.Context, s, c.Args().First(), key...)
	}
	if err != nil {
		return err
	}
	return printList(c, items, []string{"id", "time", "key", "fields"}, func(item collection.Item) []string {
		return []string{item.ID.String(), item.Time.Local().Format(time.DateTime), item.Key, item.Fields.String()}
	})
}

func watchCollection(c *cli.Context, s *client.Client) error {
	// The watch ends with the client.
	watcher, err := collection.Watch(c.Context, s, c.Args().First(), collection.WatchOptions{Where: c.String("where"), Existing: c.Bool("existing")})
	for left := c.Int("max"); err == nil && (left > 0 || c.Int("max") <= 0); {
		var changes []collection.Change
		if changes, err = watcher.Next(c.Context, space.Forever); c.Err() != nil {
			return nil //nolint:nilerr // an interrupt is how a watch ends
		} else if left > 0 {
			changes = changes[:min(len(changes), left)]
			left -= len(changes)
		}
		if err := printCollectionChanges(c, changes); err != nil {
			return err
		}
	}
	return err
}

func printCollectionChanges(c *cli.Context, changes []collection.Change) error {
	if !forPeople(c) {
		return printJSON(changes...)
	}
	for _, change := range changes {
		if _, err := fmt.Println(printable(fmt.Sprintf("%s  %-8s  %s  %s", change.Time.Local().Format(time.TimeOnly), change.Kind, change.Key, change.Fields))); err != nil {
			return err
		}
	}
	return nil
}
