package main

import (
	"cmp"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/server"
)

func nodeCommands() []*cli.Command {
	return append([]*cli.Command{{
		Name: "serve", Category: "Operating", Usage: "run a node",
		Description: "Example: space serve --data n2 --listen 127.0.0.1:7401 --join \"$(cat n1/admin.url)\"",
		Flags: []cli.Flag{
			dataFlag(),
			serveFlag("listen", cluster.DefaultListen, "listen on `HOST:PORT`, for TCP and UDP"),
			serveFlag("advertise", "", "the `HOST:PORT` at which others reach this node"),
			serveFlag("name", "", "the `NAME` to show in status"),
			// Not EnvVars, with which the help would print the token.
			&cli.StringFlag{Name: "join", Usage: "join the cluster of this admin `URL`, if the data directory is new [$SPACE_JOIN]"},
			serveFlag("peers", "", "form a cluster of these `HOST:PORT,…`, the same list on each node"),
			secretFileFlag(),
			serveFlag("snapshot-bytes", "64MiB", "take a snapshot once the log has grown by this `SIZE`, or by that of the space if larger"),
			&cli.IntFlag{Name: "max-connections", Value: server.DefaultMaxConnections, EnvVars: []string{"SPACE_MAX_CONNECTIONS"}, Usage: "refuse clients beyond `N` connections"},
			serveFlag("tls-cert", "", "your own certificate, in a PEM `FILE`"),
			serveFlag("tls-key", "", "its key, in a PEM `FILE`"),
			serveFlag("log-level", "info", "log at this `LEVEL` and above: debug, info, warn or error"),
			&cli.StringSliceFlag{Name: "label", EnvVars: []string{"SPACE_LABEL"}, Usage: "give the node's host a `LABEL`"},
			unconfinedFlag(),
		},
		Action: serve,
	}}, operatorCommands()...)
}

func serveFlag(name, value, usage string) cli.Flag {
	variable := "SPACE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, EnvVars: []string{variable}}
}

func dataFlag() cli.Flag { return serveFlag("data", defaultDataDir(), "keep the node's data in `DIR`") }

func secretFileFlag() cli.Flag {
	return serveFlag("secret-file", "", "the `FILE` that holds the secret which the cluster's nodes share")
}

func readSecretFile(c *cli.Context) (string, error) {
	path := c.String("secret-file")
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err != nil {
		return "", fmt.Errorf("reading --secret-file: %w", err)
	} else if len(secret) < auth.MinSecretSize {
		return "", fmt.Errorf("%s holds %d bytes, and a secret needs at least %d", path, len(secret), auth.MinSecretSize)
	} else if !utf8.ValidString(secret) {
		secret = hex.EncodeToString(data)
	}
	return secret, nil
}

func serveConfig(c *cli.Context) (config cluster.Config, err error) {
	var level slog.Level
	if err := needArgs(c, 0, 0); err != nil {
		return config, err
	} else if level.UnmarshalText([]byte(c.String("log-level"))) != nil {
		return config, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", c.String("log-level"))
	}
	config = cluster.Config{
		Dir: c.String("data"), Listen: c.String("listen"), Advertise: c.String("advertise"), Name: c.String("name"),
		Join: cmp.Or(c.String("join"), os.Getenv("SPACE_JOIN")), Peers: strings.Fields(strings.ReplaceAll(c.String("peers"), ",", " ")),
		MaxConnections: c.Int("max-connections"), Labels: c.StringSlice("label"),
		Private: []string{c.String("secret-file"), c.String("tls-key"), defaultDataDir()}, Unconfined: c.Bool("unconfined"),
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})),
	}
	if len(config.Peers) > 0 && !c.IsSet("listen") {
		config.Listen = ""
	}
	snapshotBytes, err := humanize.ParseBytes(c.String("snapshot-bytes"))
	if err != nil {
		return config, fmt.Errorf("--snapshot-bytes must be a size such as 64MiB, not %q", c.String("snapshot-bytes"))
	}
	config.SnapshotBytes = int64(snapshotBytes)
	if c.IsSet("tls-cert") || c.IsSet("tls-key") {
		certificate, err := tls.LoadX509KeyPair(c.String("tls-cert"), c.String("tls-key"))
		if err != nil {
			return config, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		config.Certificate = &certificate
	}
	config.Secret, err = readSecretFile(c)
	return config, err
}

func serve(c *cli.Context) error {
	config, err := serveConfig(c)
	if err != nil {
		return err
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
	err = cmp.Or(node.Err(), node.Close())
	if errors.Is(err, cluster.ErrRemoved) { // not a failure, which a supervisor would restart
		config.Log.Warn(err.Error())
		return nil
	}
	return err
}
