package cluster

import (
	"maps"

	"github.com/tuplegrid/tuplegrid/governance/rules"
)

func (p *platform) addRules() {
	p.loader.Sections = append(p.loader.Sections, rules.Section())
	maps.Copy(p.loader.Formats, rules.Formats())
	p.services[rules.Kind] = rules.Run
}
