package main

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
)

//go:embed starter
var starter embed.FS

func setupCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "init", Category: "Getting started", Usage: "write a starter descriptor and its worker", ArgsUsage: "[DIR]",
		Description: "Example: space init shop", Action: writeStarter,
	}, {
		Name: "completion", Category: "Getting started", Usage: "print a shell's completion script", ArgsUsage: "bash|zsh|fish",
		Description: "Example: source <(space completion bash)", Action: printCompletion,
		Flags: []cli.Flag{&cli.StringFlag{Name: "after", Hidden: true}},
	}, {
		Name: "version", Category: "Getting started", Usage: "print the version", Description: "Example: space version",
		Action: func(*cli.Context) error {
			_, err := fmt.Printf("space %s (%s, %s/%s)\n", cluster.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}}
}

func writeStarter(c *cli.Context) error {
	files, err := fs.Sub(starter, "starter")
	if err := cmp.Or(err, needArgs(c, 0, 1)); err != nil {
		return err
	}
	dir := cmp.Or(c.Args().First(), ".")
	if err := os.CopyFS(dir, files); err != nil { // which overwrites nothing
		return fmt.Errorf("%w; name a new folder, as in `space init shop`", err)
	}
	say("With `space serve` running, try:")
	say("  space deploy %s", filepath.Join(dir, "starter.yaml"))
	say("  space write Order customer=ada quantity=3 price=9.5 state=NEW --wait 10s")
	return nil
}
