package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func nodeCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "serve", Category: "Operating", Usage: "run a node",
		Description: "Example: space serve --data n2 --listen 127.0.0.1:7401 --join \"$(cat n1/admin.url)\"",
		Flags: []cli.Flag{
			serveFlag("data", defaultDataDir(), "keep the node's data in `DIR`"),
			serveFlag("listen", cluster.DefaultListen, "listen on `HOST:PORT`, for TCP and UDP"),
			serveFlag("advertise", "", "the `HOST:PORT` at which others reach this node"),
			serveFlag("name", "", "the `NAME` to show in status"),
			serveFlag("join", "", "join the cluster of this admin `URL`, if the data directory is new"),
			serveFlag("tls-cert", "", "your own certificate, in a PEM `FILE`"),
			serveFlag("tls-key", "", "its key, in a PEM `FILE`"),
			serveFlag("log-level", "info", "log at this `LEVEL` and above: debug, info, warn or error"),
			&cli.StringSliceFlag{Name: "label", EnvVars: []string{"SPACE_LABEL"}, Usage: "give the node's host a `LABEL`"},
		},
		Action: serve,
	}, {
		Name: "cluster", Category: "Operating", Usage: "see and change the cluster's nodes",
		Subcommands: []*cli.Command{{
			Name: "status", Usage: "list the nodes", Description: "Example: space cluster status",
			Flags: clientFlags(), Action: connected(0, 0, clusterStatus),
		}},
	}}
}

func serveFlag(name, value, usage string) cli.Flag {
	variable := "SPACE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, EnvVars: []string{variable}}
}

func serve(c *cli.Context) error {
	var level slog.Level
	if err := cmp.Or(needArgs(c, 0, 0), level.UnmarshalText([]byte(c.String("log-level")))); err != nil {
		return err
	}
	config := cluster.Config{
		Dir: c.String("data"), Listen: c.String("listen"), Advertise: c.String("advertise"), Name: c.String("name"),
		Join: c.String("join"), Labels: c.StringSlice("label"), Services: extraServices(),
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})),
	}
	if c.IsSet("tls-cert") || c.IsSet("tls-key") {
		certificate, err := tls.LoadX509KeyPair(c.String("tls-cert"), c.String("tls-key"))
		if err != nil {
			return fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		config.Certificate = &certificate
	}
	tuneGarbageCollector()
	node, err := cluster.Start(c.Context, config)
	if err != nil {
		return err
	}
	config.Log.Info("listening", "address", node.Address(), "url", filepath.Join(config.Dir, cluster.AdminURLFile))
	if node.Ready(c.Context) == nil {
		config.Log.Info("ready")
	}
	select {
	case <-c.Done():
		config.Log.Info("stopping")
	case <-node.Done():
	}
	return cmp.Or(node.Err(), node.Close())
}

func clusterStatus(c *cli.Context, s *client.Client) error {
	var members []api.Member
	if err := api.Call(c.Context, s.URL(), http.MethodGet, "/v1/cluster", nil, &members); err != nil {
		return err
	}
	return printList(c, members, []string{"name", "address", "role", "alive", "version"}, func(m api.Member) []string {
		return []string{m.Name, m.Address, string(m.Role), strconv.FormatBool(m.Alive), m.Version}
	})
}
