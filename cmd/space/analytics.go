package main

import "github.com/tuplegrid/tuplegrid/worker/grid"

// extraServices returns the services that this program adds to a node's own.
func extraServices() map[string]grid.ServiceFunc { return nil }
