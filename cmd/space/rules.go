package main

import "github.com/urfave/cli/v2"

func rulesCommands() []*cli.Command { return nil }

func rulesBench() []*cli.Command { return nil }
