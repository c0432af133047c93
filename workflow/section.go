// Package workflow runs state machines over entries.
//
// A workflow has no engine of its own. Each step compiles to a worker that
// claims the entries in one state and advances them to the next, so an entry's
// fields are all the state there is.
package workflow

import (
	"cmp"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// DefaultField holds an entry's state unless its workflow names another.
const DefaultField = "state"

// Section returns the workflows section of a descriptor.
func Section() descriptor.Section { return descriptor.Section{Key: "workflows", Compile: compile} }

func compile(d *descriptor.Doc, section *descriptor.Node) {
	for name, n := range section.Pairs() {
		typeName, field := name.TypeName(), cmp.Or(n.Allow("field", "steps").Get("field").Text(), DefaultField)
		d.CheckField(name, typeName, field)
		state := func(n *descriptor.Node) string {
			if n != nil {
				d.FieldValue(n, typeName, field)
			}
			return n.Name()
		}
		for from, step := range n.Need("steps").Pairs() {
			spec := d.Spec(step, space.Match(typeName, space.Eq(field, state(from))), typeName, "to")
			spec.Name, spec.Field = typeName+"."+from.Text(), field
			for i, to := range step.Need("to").Items() {
				if i > 0 && spec.To[i-1].When == "" {
					to.Errorf("this branch is never reached, because the one before it has no condition")
				}
				var branch worker.Branch
				if to.IsMapping() {
					branch = worker.Branch{State: state(to.Allow("state", "when").Need("state")), When: d.Expr(to.Get("when"), typeName)}
				} else {
					branch.State = state(to)
				}
				spec.To = append(spec.To, branch)
			}
			if len(spec.To) == 0 {
				from.Errorf("step %s needs a state to go to", from.Text())
			}
			d.AddWorker(from, spec)
		}
	}
}
