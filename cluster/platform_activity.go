package cluster

import "github.com/tuplegrid/tuplegrid/governance/activity/archive"

func (p *platform) addActivity() {
	p.loader.Sections = append(p.loader.Sections, archive.Section())
	p.services[archive.Kind] = archive.Run
}
