package main

import (
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func analyticsCommands() []*cli.Command { return nil }

// extraServices returns the services that this program adds to a node's own.
func extraServices() map[string]grid.ServiceFunc { return nil }
