// Package demo is what the examples share: finding a space, deploying to it, and
// hosting workers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"sync"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Main runs an example on the cluster at SPACE_URL or, without that, on an
// embedded node whose data is removed afterwards. It exits if the example fails.
func Main(config cluster.Config, example func(context.Context, space.Space) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := withSpace(ctx, config, example)
	if stop(); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withSpace(ctx context.Context, config cluster.Config, example func(context.Context, space.Space) error) (err error) {
	if url := os.Getenv("SPACE_URL"); url != "" {
		remote, err := client.Dial(ctx, url)
		if err != nil {
			return err
		}
		defer remote.Close()
		return example(ctx, remote)
	}
	if config.Dir, err = os.MkdirTemp("", "tuplegrid"); err != nil {
		return err
	}
	defer os.RemoveAll(config.Dir)
	node, err := cluster.Start(ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(example(ctx, node), node.Close())
}

// Deploy deploys a descriptor, and waits for its workers.
func Deploy(ctx context.Context, s space.Space, files fs.FS, name string) error {
	plan, err := cluster.Loader().Load(descriptor.Source{Files: files, File: name})
	if err != nil {
		return err
	} else if _, err := grid.Deploy(ctx, s, plan); err != nil {
		return err
	}
	_, err = grid.Await(ctx, s, plan.Name)
	return err
}

// Host runs a host until stop is called, which waits for its workers to drain.
func Host(ctx context.Context, s space.Space, host *grid.Host) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var hosting sync.WaitGroup
	hosting.Go(func() {
		if err := host.Run(ctx, s); err != nil {
			fmt.Fprintln(os.Stderr, "hosting:", err)
		}
	})
	return func() {
		cancel()
		hosting.Wait()
	}
}
