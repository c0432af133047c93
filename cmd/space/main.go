// Command space runs a Tuplegrid node, and uses one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
)

// The exit statuses.
const (
	exitNoMatch     = 1
	exitRefused     = 2
	exitUnreachable = 3
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(report(run(ctx, os.Args)))
}

func commands() []*cli.Command {
	return slices.Concat(
		setupCommands(), nodeCommands(), consoleCommands(), entryCommands(), deployCommands(),
		rulesCommands(), governanceCommands(), activityCommands(), analyticsCommands(), benchCommands(),
	)
}

func run(ctx context.Context, args []string) error {
	app := &cli.App{
		Name: "space", Usage: "a replicated tuple space, with workflows and rules", Version: cluster.Version(),
		Commands: commands(), DisableSliceFlagSeparator: true,
		Action: unknownCommand, OnUsageError: usageError, ExitErrHandler: func(*cli.Context, error) {},
	}
	prepare(app.Commands)
	return app.RunContext(ctx, flagsFirst(app.Commands, args))
}

// An exitStatus ends the program with no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// report prints an error, and returns the exit status for it.
func report(err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	} else if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	for line := range strings.SplitSeq("space: "+err.Error(), "\n") {
		say("%s", line) // an error may quote a worker's output
	}
	switch {
	case errors.Is(err, space.ErrUnavailable):
		return exitUnreachable
	case errors.Is(err, space.ErrNotFound):
		return exitNoMatch
	default:
		return exitRefused
	}
}
