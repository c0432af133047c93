package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const startPatience = 30 * time.Second

func deployCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "deploy", Category: "Deployments", Usage: "deploy a descriptor", ArgsUsage: "FILE",
		Description: "Example: space deploy orders.yaml",
		Flags: clientFlags(
			&cli.StringSliceFlag{Name: "set", Usage: "give ${NAME} a value, as `NAME=VALUE`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would change, and change nothing", DisableDefaultText: true},
		),
		Action: deploy,
	}, {
		Name: "undeploy", Category: "Deployments", Usage: "remove a deployment, and keep its entries", ArgsUsage: "NAME",
		Description: "Example: space undeploy orders", Flags: clientFlags(),
		Action: connected(1, 1, func(c *cli.Context, s *client.Client) error {
			changes, err := grid.Undeploy(c.Context, s, c.Args().First())
			if err != nil {
				return err
			}
			return printChanges(c, changes)
		}),
	}, {
		Name: "status", Category: "Deployments", Usage: "show the deployed workers", ArgsUsage: "[NAME]",
		Description: "Example: space status orders", Flags: clientFlags(), Action: connected(0, 1, status),
	}}
}

func loadDescriptor(c *cli.Context) (*grid.Plan, error) {
	if err := needArgs(c, 1, 1); err != nil {
		return nil, err
	}
	file := c.Args().First()
	source := descriptor.Source{Files: os.DirFS(filepath.Dir(file)), File: filepath.Base(file), Variables: map[string]string{}}
	for _, assignment := range c.StringSlice("set") {
		name, value, ok := strings.Cut(assignment, "=")
		if source.Variables[name] = value; !ok {
			return nil, fmt.Errorf("--set needs NAME=VALUE, not %q", assignment)
		}
	}
	return cluster.Loader().Load(source)
}

func deploy(c *cli.Context) error {
	plan, err := loadDescriptor(c)
	if err != nil {
		return err
	}
	s, err := dial(c)
	if err != nil {
		return err
	}
	defer s.Close()
	apply := grid.Deploy
	if c.Bool("dry-run") {
		apply = grid.Preview
	}
	changes, err := apply(c.Context, s, plan)
	if err != nil {
		return err
	} else if err := printChanges(c, changes); err != nil || c.Bool("dry-run") {
		return err
	}
	return awaitWorkers(c.Context, s, plan.Name)
}

func awaitWorkers(ctx context.Context, s space.Space, name string) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	workers, err := grid.Await(ctx, s, name)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s is deployed, but not all its workers started within %s; see `space status`", name, startPatience)
	} else if err != nil {
		return err
	}
	say("%s is deployed", name)
	for _, w := range workers {
		if w.Problem != "" {
			say("%s/%s is not running: %s", name, w.Name, w.Problem)
		}
	}
	return nil
}

func printChanges(c *cli.Context, changes []grid.Change) error {
	return printList(c, changes, []string{"action", "kind", "name"}, func(change grid.Change) []string {
		return []string{change.Action, change.Kind, change.Name}
	})
}

func status(c *cli.Context, s *client.Client) error {
	workers, err := grid.Status(c.Context, s, c.Args().First())
	if err != nil {
		return err
	}
	return printList(c, workers, []string{"worker", "kind", "running", "backlog", "dead", "hosts", "problem"}, func(w grid.WorkerStatus) []string {
		return []string{
			w.Deployment + "/" + w.Name, w.Kind, fmt.Sprintf("%d/%d", w.Running, w.Desired),
			strconv.FormatInt(w.Backlog, 10), strconv.FormatInt(w.Dead, 10), strings.Join(w.Hosts, ", "), w.Problem,
		}
	})
}
