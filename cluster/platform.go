package cluster

import (
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A platform is all that a node can deploy and run.
type platform struct {
	loader   descriptor.Loader
	services map[string]grid.ServiceFunc
}

func newPlatform() *platform {
	p := &platform{loader: descriptor.Loader{Formats: map[string]descriptor.Format{}}, services: map[string]grid.ServiceFunc{}}
	p.addGrid()
	p.addRules()
	p.addGovernance()
	p.addAnalytics()
	p.addActivity()
	return p
}

// Loader returns the loader of all that a node can run.
func Loader() *descriptor.Loader { return &newPlatform().loader }
