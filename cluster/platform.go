package cluster

import (
	"maps"

	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/descriptor/opstring"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

// Loader returns the loader of all that a node can run.
func Loader() *descriptor.Loader {
	formats := map[string]descriptor.Format{".xml": opstring.Format}
	maps.Copy(formats, rules.Formats())
	return &descriptor.Loader{
		Formats: formats,
		Sections: []descriptor.Section{
			workflow.Section(), rules.Section(), registry.Section(), network.Section(), collection.Section(), policy.Section(),
			analytics.Section(), archive.Section(),
		},
		Finish: []func(*descriptor.Doc){network.KeepReplaced, func(d *descriptor.Doc) { d.Fail(archive.AddIfNeeded(&d.Plan)) }},
	}
}

// services returns the kinds of service that the node runs while it leads.
func (n *Node) services() map[string]grid.ServiceFunc {
	services := map[string]grid.ServiceFunc{
		rules.Kind:      rules.Run,
		registry.Kind:   registry.Run,
		network.Kind:    network.Run,
		collection.Kind: collection.Run,
		analytics.Kind:  n.sql.Serve,
		archive.Kind:    archive.Run,
	}
	maps.Copy(services, n.config.Services)
	return services
}
