package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

const (
	takePage = 1024
	// jobGrace is how long a command has to stop after SIGTERM.
	jobGrace = 5 * time.Second
)

func takeCommand() *cli.Command {
	return &cli.Command{
		Name: "take", Category: "Entries", Usage: "print entries, or run a command on each, and remove them", ArgsUsage: "TYPE [CONDITION…] [-- COMMAND…]",
		Description: "A COMMAND gets the printed entry on its standard input. If it fails, the entry returns to the space.\n\n" +
			"Example: space take Order state=CLOSED --wait 5s -- ./ship.sh",
		Flags: searchFlags(
			&cli.IntFlag{Name: "attempts", Usage: "make an entry dead when COMMAND has failed on it `N` times", DefaultText: "never"},
			durationFlag("backoff", "hide an entry for `DURATION` after COMMAND fails", 0),
		),
		Action: connected(1, -1, take),
	}
}

// take claims, hands over, and only then completes, so that neither a broken
// pipe nor a failed command loses anything.
func take(c *cli.Context, s *client.Client) error {
	words, pageSize := c.Args().Slice(), takePage
	handOver := func(_ context.Context, entries []space.Entry) error { return printEntries(c, entries) }
	if i := slices.Index(words, "--"); i >= 0 {
		command := words[i+1:]
		if len(command) == 0 {
			return errors.New("give a command after --")
		} else if _, err := exec.LookPath(command[0]); err != nil {
			return fmt.Errorf("%w; the command after -- must be executable, and on PATH or named by its path", err)
		}
		words, pageSize = words[:i], 1
		handOver = func(held context.Context, entries []space.Entry) error { return runOnEntry(held, command, entries[0]) }
	}
	t, err := parseTemplate(c, s, words)
	if err != nil {
		return err
	} else if t.Type == "" {
		return errors.New("name the type of the entries to take")
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that it is an error, and the claims are released
	return pages(c, s, t, func(limit int, wait time.Duration) (space.Result, error) {
		claim := space.ClaimOp{Search: space.Find(t, min(limit, pageSize)), Worker: "space take", Attempts: c.Int("attempts")}
		reply, err := s.Do(c.Context, space.Command{Ops: []space.Op{claim}, Wait: wait})
		if err != nil || len(reply.Last().Entries) == 0 {
			return space.Result{}, err
		}
		return reply.Last(), holdClaims(c, s, reply.Last().Entries, handOver)
	})
}

// holdClaims renews the claims on entries during handOver, and settles them.
func holdClaims(c *cli.Context, s space.Space, entries []space.Entry, handOver func(context.Context, []space.Entry) error) error {
	claims := make([]space.Claim, len(entries))
	for i := range entries {
		e := &entries[i]
		claims[i], e.Status, e.Fence, e.Attempt = e.Claim(), space.Ready, 0, e.Attempt-1
	}
	held, stop := space.Keep(c.Context, s, space.DefaultLease, space.RenewOp{Claim: claims[0]})
	failure := handOver(held, entries)
	_, jobFailed := errors.AsType[*exec.ExitError](failure)
	if failure != nil && held.Err() != nil {
		failure, jobFailed = context.Cause(held), false
	}
	stop()
	ops := make([]space.Op, len(claims))
	for i, claim := range claims {
		switch {
		case failure == nil:
			ops[i] = space.CompleteOp{Claim: claim}
		case jobFailed:
			ops[i] = space.FailOp{Claim: claim, Error: failure.Error(), Backoff: durationOf(c, "backoff")}
		default:
			ops[i] = space.ReleaseOp{Claim: claim}
		}
	}
	return cmp.Or(failure, settleClaims(context.WithoutCancel(c.Context), s, ops))
}

// settleClaims applies those of ops whose claims still hold: one entry that
// has expired must not bring the others back.
func settleClaims(ctx context.Context, s space.Space, ops []space.Op) (lost error) {
	for len(ops) > 0 {
		_, err := space.Do(ctx, s, ops...)
		if !errors.Is(err, space.ErrClaimLost) {
			return cmp.Or(err, lost)
		}
		at := space.AsError(err).Op
		lost, ops = err, slices.Delete(ops, at, at+1)
	}
	return lost
}

func runOnEntry(held context.Context, command []string, e space.Entry) error {
	job := exec.CommandContext(held, command[0], command[1:]...)
	job.Stdin, job.Stdout, job.Stderr = strings.NewReader(e.Printed().String()+"\n"), os.Stdout, os.Stderr
	job.Env = append(os.Environ(), "SPACE_ENTRY_ID="+e.ID.String(), "SPACE_ATTEMPT="+strconv.Itoa(e.Attempt+1))
	job.Cancel, job.WaitDelay = func() error { return job.Process.Signal(syscall.SIGTERM) }, jobGrace
	if err := job.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s failed on %s %s: %w", command[0], e.Type, e.ID, err)
	}
	return nil
}
