package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

const readPage = 4096

func entryCommands() []*cli.Command {
	versionFlag := func() cli.Flag {
		return &cli.Uint64Flag{Name: "if-version", Usage: "refuse unless the entry has version `N`", DefaultText: "any"}
	}
	return []*cli.Command{writeCommand(), {
		Name: "read", Category: "Entries", Usage: "print entries, and leave them", ArgsUsage: "[TYPE] [CONDITION…]",
		Description: "Example: space read Order state=CLOSED 'total>100' --all",
		Flags:       searchFlags(entryStatusFlag()), Action: connected(0, -1, read),
	}, takeCommand(), {
		Name: "count", Category: "Entries", Usage: "count entries", ArgsUsage: "[TYPE] [CONDITION…]",
		Description: "Example: space count Order state=NEW",
		Flags:       clientFlags(entryStatusFlag()), Action: connected(0, -1, count),
	}, watchCommand(), {
		Name: "describe", Category: "Entries", Usage: "show one entry, with its latest steps and failures", ArgsUsage: "ID",
		Description: "Example: space describe 42",
		Flags:       clientFlags(), Action: connected(1, 1, describeEntry),
	}, {
		Name: "update", Category: "Entries", Usage: "change fields of an entry that nobody holds", ArgsUsage: "ID field=value…",
		Description: "Example: space update 42 quantity=2 --if-version 1",
		Flags:       clientFlags(versionFlag(), &cli.BoolFlag{Name: "replace", Usage: "drop the other fields"}),
		Action:      connected(2, -1, updateEntry),
	}, {
		Name: "cancel", Category: "Entries", Usage: "remove an entry, even one that is claimed or delayed", ArgsUsage: "ID",
		Description: "Example: space cancel 42",
		Flags:       clientFlags(versionFlag()), Action: connected(1, 1, cancelEntry),
	}, deadCommand(), tokenCommand(), quotaCommand()}
}

func searchFlags(own ...cli.Flag) []cli.Flag {
	return clientFlags(append(own,
		durationFlag("wait", "wait up to `DURATION` for a match", 0),
		&cli.IntFlag{Name: "max", Value: 1, Usage: "return up to `N` entries"},
		&cli.BoolFlag{Name: "all", Usage: "return every match"},
	)...)
}

func entryStatusFlag() cli.Flag {
	return &cli.StringFlag{Name: "status", Value: "ready", Usage: "select by `STATUS`: ready, claimed, delayed, backing-off, dead, live or any"}
}

// parseTemplate reads [TYPE] [CONDITION…].
func parseTemplate(c *cli.Context, s space.Space, words []string) (space.Template, error) {
	if len(words) == 0 || strings.ContainsAny(words[0], "=<>") {
		return manage.ParseTemplate(c.Context, s, "", words)
	} else if err := space.CheckTypeName(words[0]); err != nil {
		return space.Template{}, err
	}
	return manage.ParseTemplate(c.Context, s, words[0], words[1:])
}

// pages calls next until it has returned as many entries as the flags ask for,
// or there are no more that match t. Only the first call is to wait.
func pages(c *cli.Context, s space.Space, t space.Template, next func(limit int, wait time.Duration) (space.Result, error)) error {
	wanted, got, wait := c.Int("max"), 0, durationOf(c, "wait")
	if c.Bool("all") && c.IsSet("max") {
		return space.ErrInvalid.Errorf("give --max or --all, not both")
	} else if c.Bool("all") {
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
		hintAtNoMatch(c.Context, s, t)
		return exitStatus(exitNoMatch)
	}
	return nil
}

func read(c *cli.Context, s *client.Client) error {
	t, err := parseTemplate(c, s, c.Args().Slice())
	if err != nil {
		return err
	}
	op := space.ReadOp{}
	if op.Status, err = manage.ParseStatus(c.String("status")); err != nil {
		return err
	}
	return pages(c, s, t, func(limit int, wait time.Duration) (space.Result, error) {
		op.Search = space.Find(t, min(limit, readPage))
		reply, err := s.Do(c.Context, space.Command{Ops: []space.Op{op}, Wait: wait})
		if err != nil || len(reply.Last().Entries) == 0 {
			return space.Result{}, err
		}
		page := reply.Last()
		op.After = page.Entries[len(page.Entries)-1].Position()
		return page, printEntries(c, page.Entries)
	})
}

func count(c *cli.Context, s *client.Client) error {
	t, err := parseTemplate(c, s, c.Args().Slice())
	if err != nil {
		return err
	}
	status, err := manage.ParseStatus(c.String("status"))
	if err != nil {
		return err
	}
	reply, err := space.Do(c.Context, s, space.CountOp{Templates: []space.Template{t}, Status: status})
	if err != nil {
		return err
	} else if reply.Last().Count == 0 {
		hintAtNoMatch(c.Context, s, t)
	}
	return printJSON(reply.Last().Count)
}

// namedEntry returns the entry whose id is the first argument.
func namedEntry(c *cli.Context, s space.Space) (space.Entry, error) {
	id, err := space.ParseID(c.Args().First())
	if err != nil {
		return space.Entry{}, err
	}
	return manage.Describe(c.Context, s, id)
}

func describeEntry(c *cli.Context, s *client.Client) error {
	e, err := namedEntry(c, s)
	if err != nil {
		return err
	} else if !forPeople(c) {
		return printJSON(e)
	}
	for name, value := range e.Printed().With("status", space.String(e.Status.String())).Without("trail").All() {
		fmt.Printf("%-9s%s\n", name, printable(strings.Trim(value.String(), `"`)))
	}
	return printList(c, e.Trail, []string{"time", "worker", "attempt", "error"}, func(step space.Step) []string {
		return []string{step.Time.Local().Format(time.DateTime), step.Worker, strconv.Itoa(step.Attempt), step.Error}
	})
}

func expectedVersion(c *cli.Context) (uint32, error) {
	if v := c.Uint64("if-version"); v <= math.MaxUint32 && (v > 0 || !c.IsSet("if-version")) {
		return uint32(v), nil
	}
	return 0, space.ErrInvalid.Errorf("--if-version must be from 1 to %d", uint32(math.MaxUint32))
}

func updateEntry(c *cli.Context, s *client.Client) error {
	e, err := namedEntry(c, s)
	if err != nil {
		return err
	}
	op := space.UpdateOp{ID: e.ID, Replace: c.Bool("replace")}
	if op.Version, err = expectedVersion(c); err != nil {
		return err
	}
	declared, err := space.LookupType(c.Context, s, e.Type)
	if err != nil {
		return err
	} else if op.Set, err = space.ParseFields(c.Args().Tail(), declared); err != nil {
		return err
	}
	if words := c.Args().Tail(); !op.Replace && slices.ContainsFunc(words, setsNestedField) {
		// The space merges whole fields, so a.b=1 must carry the rest of a.
		op.Set = withSiblings(op.Set, e.Fields, words)
		if op.Version == 0 {
			op.Version = e.Version
		}
	}
	reply, err := space.Do(c.Context, s, op, space.ReadOp{Search: space.Find(space.Template{ID: e.ID}, 1), Status: space.AnyStatus})
	if err != nil {
		return err
	}
	return printEntries(c, reply.Last().Entries)
}

func fieldPathOf(word string) []string {
	name, _, _ := strings.Cut(word, "=")
	return strings.Split(strings.TrimSpace(strings.TrimSuffix(name, ":")), ".")
}

func setsNestedField(word string) bool { return len(fieldPathOf(word)) > 1 }

// withSiblings returns current, with the values that words have put in set.
func withSiblings(set, current space.Fields, words []string) space.Fields {
	var graft func(into, from space.Fields, path []string) space.Fields
	graft = func(into, from space.Fields, path []string) space.Fields {
		value := from.Get(path[0])
		if len(path) > 1 {
			value = space.Map(graft(into.Get(path[0]).Fields(), value.Fields(), path[1:]))
		}
		return into.With(path[0], value)
	}
	for _, word := range words {
		current = graft(current, set, fieldPathOf(word))
	}
	return current
}

func cancelEntry(c *cli.Context, s *client.Client) (err error) {
	var op space.CancelOp
	if op.ID, err = space.ParseID(c.Args().First()); err != nil {
		return err
	} else if op.Version, err = expectedVersion(c); err != nil {
		return err
	} else if _, err = space.Do(c.Context, s, op); err == nil {
		say("cancelled entry %s", op.ID)
	}
	return err
}

func printEntries(c *cli.Context, entries []space.Entry) error {
	if !forPeople(c) { // encoding/json would scan each line again
		var lines []byte
		for i := range entries {
			lines = append(space.Map(entries[i].Printed()).AppendJSON(lines), '\n')
		}
		_, err := c.App.Writer.Write(lines)
		return err
	}
	return printList(c, entries, []string{"id", "type", "time", "fields"}, func(e space.Entry) []string {
		return []string{e.ID.String(), e.Type, e.Time.Local().Format(time.DateTime), e.Fields.String()}
	})
}
