// Package rules runs CEP programs as governance workers.
//
// Each rule has a durable subscription to the types that it reads. Its worker
// commits its outputs together with its place in that queue, so a successor
// replays to exactly the same state and writes nothing twice.
package rules

import (
	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Run runs.
const Kind = "rule"

// A Rule is a rule file and its options. It is a service's configuration.
type Rule struct {
	File, Source string
}

// Compile returns the rule's program.
func (r *Rule) Compile() (*cep.Program, error) { return siddhiql.Compile(r.File, r.Source) }

// Section returns the rules section of a descriptor.
func Section() descriptor.Section {
	return descriptor.Section{Key: "rules", Compile: func(d *descriptor.Doc, section *descriptor.Node) {
		for name, file := range section.Pairs() {
			d.Fail(Add(&d.Plan, name.Name(), Read(d, file)))
		}
	}}
}

// Add adds a rule, with its subscription, to a plan.
func Add(plan *grid.Plan, name string, rule Rule) error {
	program, err := rule.Compile()
	if err != nil {
		return err
	}
	service := grid.Service{Kind: Kind, Name: name}
	queue := space.SubscribeOp{Name: plan.Owner(service)}
	for _, input := range program.Inputs {
		queue.Templates = append(queue.Templates, space.Match(input))
	}
	for _, output := range program.Outputs {
		if space.IsPlatformType(output) {
			return space.ErrInvalid.Errorf("%s: a rule cannot write %s, which belongs to the platform", rule.File, output)
		}
	}
	service.Config, err = space.Marshal(rule)
	plan.Services, plan.Queues = append(plan.Services, service), append(plan.Queues, queue)
	return err
}

// Read reads a rule's short form, the name of its file, or its long form.
func Read(d *descriptor.Doc, n *descriptor.Node) Rule {
	if n.IsMapping() {
		n = n.Need("file")
	}
	data, err := d.ReadFile(n.Text())
	n.Check(err)
	return Rule{File: n.Text(), Source: descriptor.Text(data)}
}
