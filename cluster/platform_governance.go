package cluster

import "github.com/tuplegrid/tuplegrid/governance/registry"

func (p *platform) addGovernance() {
	p.loader.Sections = append(p.loader.Sections, registry.Section())
	p.services[registry.Kind] = registry.Run
}
