package cluster

import (
	"github.com/tuplegrid/tuplegrid/worker/descriptor/opstring"
	"github.com/tuplegrid/tuplegrid/workflow"
)

func (p *platform) addGrid() {
	p.loader.Sections = append(p.loader.Sections, workflow.Section())
	p.loader.Formats[".xml"] = opstring.Format
}
