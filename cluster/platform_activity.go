package cluster

import (
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

func (p *platform) addActivity() {
	p.loader.Sections = append(p.loader.Sections, archive.Section())
	p.loader.Finish = append(p.loader.Finish, func(d *descriptor.Doc) { d.Fail(archive.AddIfNeeded(&d.Plan)) })
	p.services[archive.Kind] = archive.Run
}
