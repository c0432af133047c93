package main

import (
	"math"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

const takePage = 256

func entryCommands() []*cli.Command {
	searchFlags := func() []cli.Flag {
		return clientFlags(
			durationFlag("wait", "wait up to `DURATION` for a match", 0),
			&cli.IntFlag{Name: "max", Value: 1, Usage: "return up to `N` entries"},
			&cli.BoolFlag{Name: "all", Usage: "return every match", DisableDefaultText: true},
		)
	}
	return []*cli.Command{writeCommand(), {
		Name: "read", Category: "Entries", Usage: "print entries, and leave them", ArgsUsage: "[TYPE] [CONDITION…]",
		Description: "Example: space read Order state=CLOSED 'total>100' --all",
		Flags:       searchFlags(), Action: connected(0, -1, read),
	}, {
		Name: "take", Category: "Entries", Usage: "print entries, and remove them", ArgsUsage: "TYPE [CONDITION…]",
		Description: "Example: space take Order state=CLOSED --wait 5s",
		Flags:       searchFlags(), Action: connected(1, -1, take),
	}, {
		Name: "count", Category: "Entries", Usage: "count entries", ArgsUsage: "[TYPE] [CONDITION…]",
		Description: "Example: space count Order state=NEW",
		Flags:       clientFlags(), Action: connected(0, -1, count),
	}}
}

// parseTemplate reads [TYPE] [CONDITION…].
func parseTemplate(c *cli.Context, s space.Space, words []string) (t space.Template, err error) {
	var declared *space.Type
	if len(words) > 0 && !strings.ContainsAny(words[0], "=<>") {
		t.Type, words = words[0], words[1:]
	}
	if len(words) > 0 {
		if declared, err = space.LookupType(c.Context, s, t.Type); err != nil {
			return t, err
		}
	}
	t.Where, err = space.ParseConds(words, declared)
	return t, err
}

// pages calls next until it has returned as many entries as the flags ask for,
// or has no more. Only the first call is to wait.
func pages(c *cli.Context, next func(limit int, wait time.Duration) (space.Result, error)) error {
	wanted, got, wait := c.Int("max"), 0, durationOf(c, "wait")
	if c.Bool("all") {
		wanted = math.MaxInt
	} else if wanted < 1 {
		return space.ErrInvalid.Errorf("--max must be at least 1")
	}
	for more := true; more && got < wanted; wait = 0 {
		page, err := next(wanted-got, wait)
		if err != nil {
			return err
		}
		got, more = got+len(page.Entries), page.More
	}
	if got == 0 {
		return exitStatus(exitNoMatch)
	}
	return nil
}

func read(c *cli.Context, s *client.Client) error {
	t, err := parseTemplate(c, s, c.Args().Slice())
	if err != nil {
		return err
	}
	var after space.Position
	return pages(c, func(limit int, wait time.Duration) (space.Result, error) {
		reply, err := s.Do(c.Context, space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(t, min(limit, 4096)), After: after}}, Wait: wait})
		if err != nil || len(reply.Last().Entries) == 0 {
			return space.Result{}, err
		}
		page := reply.Last()
		after = page.Entries[len(page.Entries)-1].Position()
		return page, printEntries(c, page.Entries)
	})
}

// take claims, prints, and only then completes, so a broken pipe loses nothing.
func take(c *cli.Context, s *client.Client) error {
	t, err := parseTemplate(c, s, c.Args().Slice())
	if err != nil {
		return err
	}
	return pages(c, func(limit int, wait time.Duration) (space.Result, error) {
		reply, err := s.Do(c.Context, space.Command{Ops: []space.Op{space.ClaimOp{Search: space.Find(t, min(limit, takePage))}}, Wait: wait})
		if err != nil || len(reply.Last().Entries) == 0 {
			return space.Result{}, err
		}
		page := reply.Last()
		_, stop := space.Keep(c.Context, s, space.DefaultLease, space.RenewOp{Claim: page.Entries[0].Claim()})
		defer stop()
		completions := make([]space.Op, len(page.Entries))
		for i := range page.Entries {
			e := &page.Entries[i]
			completions[i] = space.CompleteOp{Claim: e.Claim()}
			e.Status, e.Fence, e.Attempt = space.Ready, 0, e.Attempt-1
		}
		if err := printEntries(c, page.Entries); err != nil {
			return page, err
		}
		_, err = space.Do(c.Context, s, completions...)
		return page, err
	})
}

func count(c *cli.Context, s *client.Client) error {
	t, err := parseTemplate(c, s, c.Args().Slice())
	if err != nil {
		return err
	}
	reply, err := space.Do(c.Context, s, space.CountOp{Templates: []space.Template{t}})
	if err != nil {
		return err
	}
	return printJSON(reply.Last().Count)
}

func printEntries(c *cli.Context, entries []space.Entry) error {
	return printList(c, entries, []string{"id", "type", "time", "fields"}, func(e space.Entry) []string {
		return []string{e.ID.String(), e.Type, e.Time.Local().Format(time.DateTime), e.Fields.String()}
	})
}
