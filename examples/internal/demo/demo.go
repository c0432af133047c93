// Package demo is what the examples share: finding a space, and deploying to it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Main runs an example, as WithSpace does, and exits if it fails.
func Main(config cluster.Config, example func(context.Context, space.Space) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := WithSpace(ctx, config, example)
	if stop(); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// WithSpace runs an example on the cluster at SPACE_URL or, without that, on an
// embedded node whose data is removed afterwards.
func WithSpace(ctx context.Context, config cluster.Config, example func(context.Context, space.Space) error) (err error) {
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
