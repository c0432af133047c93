package cluster

import (
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/governance/registry"
)

func (p *platform) addGovernance() {
	p.loader.Sections = append(p.loader.Sections, registry.Section(), network.Section(), collection.Section(), policy.Section())
	p.loader.Finish = append(p.loader.Finish, network.KeepReplaced)
	p.services[registry.Kind] = registry.Run
	p.services[network.Kind] = network.Run
	p.services[collection.Kind] = collection.Run
}
