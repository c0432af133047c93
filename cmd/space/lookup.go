package main

import "github.com/urfave/cli/v2"

func lookupBench() []*cli.Command { return nil }
