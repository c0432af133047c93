package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func workerCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "status", Category: deploymentsCategory, Usage: "show the deployed workers, and why any do not run", ArgsUsage: "[NAME[/WORKER]]",
		Description: "Example: space status orders", Flags: clientFlags(),
		Action: connected(0, 1, func(c *cli.Context, s *client.Client) error {
			name, _, _ := strings.Cut(c.Args().First(), "/")
			workers, err := grid.Status(c.Context, s, name)
			if err != nil {
				return err
			} else if len(workers) == 0 && name == "" {
				say("nothing is deployed; see `space deploy --help`")
			}
			return printWorkers(c, workers)
		}),
	}, {
		Name: "scale", Category: deploymentsCategory, Usage: "set a worker's instances; auto returns to what its descriptor says", ArgsUsage: "NAME/WORKER N|auto",
		Description: "Example: space scale orders/Order.NEW 4", Flags: clientFlags(),
		Action: connected(2, 2, func(c *cli.Context, s *client.Client) error {
			if c.Args().Get(1) == "auto" {
				return steerWorkers(c, s, grid.Unscale)
			}
			n, err := strconv.Atoi(c.Args().Get(1))
			if err != nil {
				return fmt.Errorf("the number of instances must be a whole number or auto, not %q", c.Args().Get(1))
			}
			return steerWorkers(c, s, func(ctx context.Context, s space.Space, path string) error { return grid.Scale(ctx, s, path, n) })
		}),
	}, {
		Name: "pause", Category: deploymentsCategory, Usage: "stop a worker or a deployment, while entries still come in", ArgsUsage: "NAME[/WORKER]",
		Description: "Example: space pause orders/Order.OPEN", Flags: clientFlags(),
		Action: connected(1, 1, func(c *cli.Context, s *client.Client) error { return steerWorkers(c, s, grid.Pause) }),
	}, {
		Name: "resume", Category: deploymentsCategory, Usage: "start what is paused", ArgsUsage: "NAME[/WORKER]",
		Description: "Example: space resume orders/Order.OPEN", Flags: clientFlags(),
		Action: connected(1, 1, func(c *cli.Context, s *client.Client) error { return steerWorkers(c, s, grid.Resume) }),
	}, {
		Name: "logs", Category: deploymentsCategory, Usage: "show what workers have printed, and their failures", ArgsUsage: "NAME[/WORKER]",
		Description: "Example: space logs shop/Order.OPEN --follow",
		Flags: clientFlags(
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on with new lines"},
			&cli.UintFlag{Name: "tail", Usage: "start with only the last `N` lines", DefaultText: "all"},
		),
		Action: connected(1, 1, showLogs),
	}}
}

func steerWorkers(c *cli.Context, s space.Space, steer func(context.Context, space.Space, string) error) error {
	if err := steer(c.Context, s, c.Args().First()); err != nil {
		return err
	}
	name, _, _ := strings.Cut(c.Args().First(), "/")
	workers, err := settleDeployment(c.Context, s, name)
	if err != nil {
		return err
	}
	return printWorkers(c, workers)
}

// printWorkers prints those that the command's first argument names.
func printWorkers(c *cli.Context, workers []grid.WorkerStatus) error {
	if deployment, only, named := strings.Cut(c.Args().First(), "/"); named {
		if workers = slices.DeleteFunc(workers, func(w grid.WorkerStatus) bool { return w.Name != only }); len(workers) == 0 {
			return space.ErrNotFound.Errorf("%s has no worker %q; `space status %[1]s` lists them", deployment, only)
		}
	}
	return printList(c, workers, []string{"name", "kind", "running", "backlog", "dead", "hosts", "notes"}, func(w grid.WorkerStatus) []string {
		running := fmt.Sprintf("%d/%d", w.Running, w.Desired)
		notes := []string{w.Problem, w.Warning}
		if w.Paused {
			running = "paused"
		} else if w.Kind == grid.KindState || w.Kind == grid.KindType {
			running = "no worker"
		}
		for name, figure := range w.Figures.All() {
			notes = append(notes, name+"="+figure.String())
		}
		return []string{
			w.Deployment + "/" + w.Name, w.Kind, running, strconv.FormatInt(w.Backlog, 10), strconv.FormatInt(w.Dead, 10),
			strings.Join(w.Hosts, ", "), strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; "),
		}
	})
}

func showLogs(c *cli.Context, s *client.Client) error {
	trim := c.IsSet("tail")
	show := func(lines []grid.LogLine) error {
		if trim {
			lines, trim = lines[uint(len(lines))-min(uint(len(lines)), c.Uint("tail")):], false
		}
		if !forPeople(c) {
			return printJSON(lines...)
		}
		for _, l := range lines {
			text := fmt.Sprint(l.Time.Local().Format(time.DateTime), "  ", l.Worker, "  ", l.Host, "  ", strings.ReplaceAll(l.Text, "\t", "    "))
			if _, err := fmt.Println(printable(text)); err != nil {
				return err
			}
		}
		return nil
	}
	if c.Bool("follow") {
		if err := grid.FollowLogs(c.Context, s, c.Args().First(), show); c.Err() == nil {
			return err
		}
		return nil
	}
	lines, err := grid.Logs(c.Context, s, c.Args().First())
	if err != nil {
		return err
	}
	return show(lines)
}
