package cluster

import "github.com/tuplegrid/tuplegrid/governance/analytics"

// The service of scripts is not added here: it is the node's own engine's.
func (p *platform) addAnalytics() {
	p.loader.Sections = append(p.loader.Sections, analytics.Section())
}
