package main

import "github.com/urfave/cli/v2"

func activityCommands() []*cli.Command { return nil }
