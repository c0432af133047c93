package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/workflow/follow"
)

func writeCommand() *cli.Command {
	return &cli.Command{
		Name: "write", Category: "Entries", Usage: "write an entry, or a file of them", ArgsUsage: "TYPE [field=value…] | [TYPE] --file FILE",
		Description: "Example: space write Order customer=ada quantity=3 price=9.5 state=NEW",
		Flags: clientFlags(
			&cli.StringFlag{Name: "file", Usage: "write the JSON objects in `FILE` (- is standard input), all or none"},
			durationFlag("ttl", "remove the entry after `DURATION`", 0),
			durationFlag("delay", "hide the entry for `DURATION`", 0),
			&cli.IntFlag{Name: "priority", Usage: "put the entry ahead of those with a lower `N`"},
			&cli.StringFlag{Name: "key", Usage: "have the entries of this `KEY` claimed one at a time"},
			&cli.StringFlag{Name: "unique", Usage: "refuse the write while another entry has this `VALUE`"},
			durationFlag("wait", "wait up to `DURATION`, and print the entry as its workflow ends it", 0),
			&cli.StringFlag{Name: "idempotency-key", Usage: "write nothing if this `KEY` was used in the last day"},
		),
		Action: connected(0, -1, func(c *cli.Context, s *client.Client) error {
			if p := c.Int("priority"); p < math.MinInt16 || p > math.MaxInt16 {
				return fmt.Errorf("--priority must be from %d to %d", math.MinInt16, math.MaxInt16)
			} else if c.IsSet("file") && c.IsSet("wait") || c.IsSet("idempotency-key") && (c.IsSet("file") || c.IsSet("wait")) {
				return errors.New("give only one of --file, --wait and --idempotency-key")
			} else if c.IsSet("file") {
				return writeFile(c, s)
			}
			return writeWords(c, s)
		}),
	}
}

func writeOptions(c *cli.Context) space.WriteOp {
	return space.WriteOp{
		Type: c.Args().First(), TTL: durationOf(c, "ttl"), Delay: durationOf(c, "delay"),
		Priority: int16(c.Int("priority")), Key: c.String("key"), Unique: c.String("unique"),
	}
}

func writeWords(c *cli.Context, s *client.Client) error {
	op := writeOptions(c)
	if strings.Contains(op.Type, "=") {
		return errors.New("name the type before the fields, as in `space write Order quantity=3`")
	} else if strings.HasPrefix(c.Args().Get(1), "{") {
		return errors.New("fields are words, such as quantity=3; for JSON use --file FILE, or --file - for standard input")
	} else if err := cmp.Or(needArgs(c, 1, -1), space.CheckTypeName(op.Type)); err != nil {
		return err
	}
	declared, err := space.LookupType(c.Context, s, op.Type)
	if err != nil {
		return err
	} else if op.Fields, err = space.ParseFields(c.Args().Tail(), declared); err != nil {
		return err
	}
	hintAtWrite(c.Context, s, op, declared)
	var e space.Entry
	if c.IsSet("wait") {
		e, err = writeAndFollow(c, s, op)
	} else {
		e, err = writeOne(c, s, op, declared)
	}
	if err != nil {
		return err
	}
	return printEntries(c, []space.Entry{e})
}

// writeOne returns the entry as it was stored. If a worker has got to it first,
// or the token may not read it, the space's part in that is worked out here.
func writeOne(c *cli.Context, s space.Space, op space.WriteOp, declared *space.Type) (space.Entry, error) {
	reply, err := s.Do(c.Context, space.Command{Ops: []space.Op{op}, IdempotencyKey: c.String("idempotency-key")})
	if err != nil {
		return space.Entry{}, err
	}
	written := reply.Last()
	e, err := manage.Describe(c.Context, s, written.ID)
	if err != nil {
		e = space.Entry{ID: written.ID, Type: op.Type, Time: time.Now(), Priority: op.Priority, Key: op.Key, Unique: op.Unique}
	}
	if e.Version != written.Version {
		if e.Fields, e.Version = op.Fields, written.Version; declared != nil {
			e.Fields, _ = declared.Conform(op.Fields) // the space has accepted them
		}
	}
	e.Status, e.Attempt, e.Trail = e.Status&space.Delayed, 0, nil
	return e, nil
}

func writeAndFollow(c *cli.Context, s *client.Client, op space.WriteOp) (space.Entry, error) {
	steps, err := api.StepsOf(c.Context, s.URL(), op.Type)
	if err != nil {
		return space.Entry{}, err
	}
	e, err := follow.Run{Write: op, Steps: steps, Wait: durationOf(c, "wait")}.Do(c.Context, s)
	if !errors.Is(err, space.ErrNotFound) {
		return e, err
	} else if len(steps) == 0 {
		say("note: no workflow is deployed for %s; deploy one with `space deploy FILE`", op.Type)
	} else {
		hintAtStall(c.Context, s, op.Type)
	}
	return e, err
}

func writeFile(c *cli.Context, s space.Space) error {
	if err := needArgs(c, 0, 1); err != nil {
		return err
	}
	file, err := openInput(c.String("file"))
	if err != nil {
		return err
	}
	defer file.Close()
	name := file.Name()
	if file == os.Stdin {
		name = "standard input"
	}
	writes, lines, err := readWrites(c, file)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	} else if len(writes) > 0 {
		bar := newProgress(c, "writing", len(writes))
		_, err = space.WriteBatch(c.Context, countingWrites(s, bar), writes)
		_ = bar.Clear()
	}
	if refusal, ok := errors.AsType[*space.Error](err); ok && refusal.Code != space.ErrUnavailable {
		return fmt.Errorf("%s: line %d: %w", name, lines[refusal.Op], err)
	} else if err == nil {
		say("wrote %d entries", len(writes))
	}
	return err
}

// readWrites returns a write for each object in a file, and the line of each.
func readWrites(c *cli.Context, file *os.File) (writes []space.WriteOp, lines []int, _ error) {
	bar, options := newProgress(c, "reading", -1), writeOptions(c)
	defer func() { _ = bar.Clear() }()
	for object, err := range space.ReadObjects(file) {
		if err != nil {
			return nil, nil, err
		}
		op := options
		if op.Fields = object.Fields; op.Type == "" {
			if op, err = space.WriteOfPrinted(object.Fields, time.Now()); err != nil {
				return nil, nil, fmt.Errorf("line %d: %w", object.Line, err)
			}
			op.TTL, op.Delay, op.Priority = cmp.Or(options.TTL, op.TTL), options.Delay, cmp.Or(options.Priority, op.Priority)
			op.Key, op.Unique = cmp.Or(options.Key, op.Key), cmp.Or(options.Unique, op.Unique)
		}
		if err := checkEntryLimits(op.Fields); err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", object.Line, err)
		}
		if writes, lines = append(writes, op), append(lines, object.Line); len(writes)%1000 == 0 {
			_ = bar.Set(len(writes)) // it is only a display
		}
	}
	return writes, lines, nil
}

// checkEntryLimits refuses fields before the rest of their file is read. A node
// would refuse too deep an entry without saying which it was.
func checkEntryLimits(fields space.Fields) error {
	_, err := space.DecodeFields(fields.Encoded())
	return cmp.Or(space.CheckSize(fields), err)
}
