package cluster

import (
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

// Loader returns the loader of all that a node can run.
func Loader() *descriptor.Loader {
	return &descriptor.Loader{
		Sections: []descriptor.Section{
			workflow.Section(),
			registry.Section(),
			rules.Section(),
		},
		Formats: map[string]descriptor.Format{},
	}
}

// builtInServices returns the services that every node has.
func builtInServices() map[string]grid.ServiceFunc {
	return map[string]grid.ServiceFunc{
		registry.Kind: registry.Run,
		rules.Kind:    rules.Run,
	}
}
