package cluster

import "github.com/tuplegrid/tuplegrid/governance/rules"

func (p *platform) addRules() {
	p.loader.Sections = append(p.loader.Sections, rules.Section())
	p.services[rules.Kind] = rules.Run
}
