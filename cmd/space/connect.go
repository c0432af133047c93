package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// defaultDataDir returns where `space serve` keeps its data unless told.
func defaultDataDir() string {
	if dir := os.Getenv("SPACE_DATA"); dir != "" {
		return dir
	} else if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "tuplegrid")
	}
	home, _ := os.UserHomeDir() // without one, the path is relative
	return filepath.Join(home, ".local", "share", "tuplegrid")
}

// clientFlags returns the flags of a command that uses a space.
func clientFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		// Not EnvVars, with which the help would print the token.
		&cli.StringFlag{Name: "url", Usage: "the space's `URL` (default: $SPACE_URL, else admin.url in the default data directory)"},
		jsonFlag(),
	)
}

// dial connects to the space that the command is to use.
func dial(c *cli.Context) (*client.Client, error) {
	url := c.String("url")
	if url == "" {
		url = os.Getenv("SPACE_URL")
	}
	if url == "" {
		file := filepath.Join(defaultDataDir(), cluster.AdminURLFile)
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, space.ErrUnavailable.Errorf("there is no space to use: start one with `space serve`, or set --url or SPACE_URL to the text of admin.url in its data directory")
		} else if err != nil {
			return nil, err
		}
		url = string(data)
	}
	return client.Dial(c.Context, url)
}

// connected returns an action that checks the number of arguments, as needArgs
// does, and then runs with a client.
func connected(least, most int, action func(*cli.Context, *client.Client) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := needArgs(c, least, most); err != nil {
			return err
		}
		s, err := dial(c)
		if err != nil {
			return err
		}
		defer s.Close()
		return action(c, s)
	}
}
