package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/tuplegrid/tuplegrid/space"
)

// newProgress returns a bar of entries, which only a terminal shows. A total of
// -1 is not known. Clear the bar before any message.
func newProgress(c *cli.Context, doing string, total int) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetVisibility(!c.Bool("json") && term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(doing), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionOnCompletion(func() { fmt.Fprintln(os.Stderr) }),
	)
}

// countingWrites returns s, with a bar that moves on as it accepts entries.
func countingWrites(s space.Space, bar *progressbar.ProgressBar) space.Space {
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		reply, err := s.Do(ctx, cmd)
		if _, writes := cmd.Ops[0].(space.WriteOp); writes && err == nil {
			_ = bar.Add(len(cmd.Ops)) // it is only a display
		}
		return reply, err
	})
}
