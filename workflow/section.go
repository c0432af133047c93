package workflow

import (
	"cmp"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Section returns the workflows section of a descriptor.
func Section() descriptor.Section {
	return descriptor.Section{Key: "workflows", Compile: func(d *descriptor.Doc, section *descriptor.Node) {
		for name, n := range section.Pairs() {
			n.Allow("field", "start", "steps")
			(&compiler{doc: d, Workflow: Workflow{Type: d.TypeName(name), Field: n.Get("field").Text()}}).compile(name, n)
		}
	}}
}

// A compiler reads one workflow of a descriptor.
type compiler struct {
	doc *descriptor.Doc
	Workflow
}

func (c *compiler) compile(name, n *descriptor.Node) {
	c.doc.CheckField(name, c.Type, c.field())
	for _, state := range n.Get("start").Items() {
		c.Start = append(c.Start, c.state(state))
	}
	places := map[string]*descriptor.Node{}
	for state, step := range n.Need("steps").Pairs() {
		c.Steps = append(c.Steps, c.step(state, step))
		places[state.Text()] = state
	}
	if fault := c.check(); fault != nil {
		cmp.Or(places[fault.state], name).Errorf("%s", fault.message)
		return
	}
	compiled := grid.Plan{Name: c.doc.Plan.Name}
	c.addTo(&compiled)
	for _, spec := range compiled.Workers {
		c.doc.AddWorker(name, spec)
	}
	c.doc.Plan.Declarations = append(c.doc.Plan.Declarations, compiled.Declarations...)
	c.doc.Plan.Queues, c.doc.Plan.Workflows = append(c.doc.Plan.Queues, compiled.Queues...), append(c.doc.Plan.Workflows, compiled.Workflows...)
	for _, state := range c.doc.Type(c.Type).Field(c.field()).Enum {
		if !slices.ContainsFunc(compiled.Workflows[0].States, func(s grid.State) bool { return s.Name == state }) {
			c.doc.Notef("%s declares the state %s, which no step of its workflow leads to or from", c.Type, state)
		}
	}
}

// state reads a state's name, which must be among those that the type declares.
func (c *compiler) state(n *descriptor.Node) string {
	if n != nil {
		declared := space.Type{Name: c.Type, Fields: []space.FieldType{c.doc.Type(c.Type).Field(c.field())}}
		_, err := declared.Conform(space.NewFields(space.F(c.field(), n.Text())))
		if known := declared.Fields[0].Enum; err != nil && len(known) > 0 {
			n.Errorf("unknown state %.60q of %s; %s", n.Text(), c.Type, descriptor.Suggest(n.Text(), known))
		}
		n.Check(err)
	}
	return n.Name()
}

func (c *compiler) step(state, n *descriptor.Node) Step {
	step := Step{State: c.state(state), Worker: c.doc.Spec(n, space.Match(c.Type), c.Type, "to", "await", "expire")}
	for _, to := range n.Get("to").Items() {
		if to.IsMapping() {
			to.Allow("state", "when")
			step.To = append(step.To, worker.Branch{State: c.state(to.Need("state")), When: c.doc.StepExpr(n, to.Get("when"), c.Type)})
		} else {
			step.To = append(step.To, worker.Branch{State: c.state(to)})
		}
	}
	if await := n.Get("await").Allow("type", "by"); await != nil {
		step.Await = &worker.Await{Type: c.doc.TypeName(await.Need("type")), By: await.Need("by").Text()}
		if by := await.Get("by"); by != nil {
			c.doc.CheckField(by, c.Type, by.Text())
			c.doc.CheckField(by, step.Await.Type, by.Text())
		}
	}
	if expire := n.Get("expire").Allow("after", "to"); expire != nil {
		step.Expire = &worker.Expiry{After: expire.Need("after").Duration(), To: c.state(expire.Need("to"))}
	}
	return step
}
