package main

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func hostCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "host", Category: deploymentsCategory, Usage: "run deployed workers here, without holding any data",
		Description: "On SIGTERM or Ctrl-C it drains its workers.\nExample: space host --label python",
		Flags: clientFlags(
			&cli.StringFlag{Name: "name", Usage: "the `NAME` to show in status", DefaultText: "the machine's"},
			&cli.StringSliceFlag{Name: "label", EnvVars: []string{"SPACE_LABEL"}, Usage: "give the host a `LABEL`"},
			unconfinedFlag(),
		),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			tuneGarbageCollector()
			host := grid.Host{
				Name: c.String("name"), Labels: c.StringSlice("label"), Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
				Private: []string{defaultDataDir()}, Unconfined: c.Bool("unconfined"),
			}
			host.Log.Info("hosting workers", "labels", host.Labels)
			return host.Run(c.Context, s)
		}),
	}, {
		Name: "hosts", Category: deploymentsCategory, Usage: "list the hosts, and what each runs",
		Description: "Example: space hosts", Flags: clientFlags(),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			hosts, err := grid.Hosts(c.Context, s)
			if err != nil {
				return err
			}
			return printList(c, hosts, []string{"name", "machine", "labels", "handlers", "running"}, func(h grid.HostStatus) []string {
				var running []string
				for _, name := range slices.Sorted(maps.Keys(h.Running)) {
					running = append(running, fmt.Sprintf("%s ×%d", name, h.Running[name]))
				}
				return []string{h.Name, h.Machine, strings.Join(h.Labels, ", "), strings.Join(h.Handlers, ", "), strings.Join(running, ", ")}
			})
		}),
	}}
}

func unconfinedFlag() cli.Flag {
	return &cli.BoolFlag{Name: "unconfined", EnvVars: []string{"SPACE_UNCONFINED"}, Usage: "let workers' programs read all that this process can, and use sudo"}
}
