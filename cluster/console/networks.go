package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// drawNetworks draws the current version of each network, between the types
// that it reads and those that it writes.
func drawNetworks(v *visit, workers []grid.WorkerStatus) (diagrams []*diagram, _ error) {
	networks, err := network.Describe(v.ctx, v.space, workers)
	for _, n := range networks {
		d := &diagram{Title: n.Deployment + "/" + n.Name}
		subject := func(name string) string {
			if !slices.ContainsFunc(d.Boxes, func(b box) bool { return b.Name == name }) {
				d.Boxes = append(d.Boxes, box{Name: name, Class: "final"})
			}
			return name
		}
		for _, node := range slices.DeleteFunc(n.Nodes, func(node network.Node) bool { return node.Replaced }) {
			for _, template := range node.From {
				d.Arrows = append(d.Arrows, arrow{From: subject(template), To: node.Name})
			}
			for _, earlier := range node.After {
				name, _, _ := strings.Cut(earlier, "@")
				d.Arrows = append(d.Arrows, arrow{From: name, To: node.Name})
			}
			b := box{Name: node.Name, Link: deploymentPath(n.Deployment), Caption: cmp.Or(node.Processor, "filter") + " · " + humanize.Comma(node.Backlog) + " waiting"}
			if node.Dead > 0 {
				b.Class, b.Link, b.Caption = "trouble", "/dead", humanize.Comma(node.Dead)+" dead"
			}
			d.Boxes = append(d.Boxes, b)
			for _, typeName := range node.Write {
				d.Arrows = append(d.Arrows, arrow{From: node.Name, To: subject(typeName)})
			}
		}
		diagrams = append(diagrams, d.layOut())
	}
	return diagrams, err
}
