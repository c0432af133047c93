package grid

import (
	"context"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Workflow describes a state machine as a graph. Package workflow makes it,
// together with the workers that run it.
type Workflow struct {
	// Deployment is set by Workflows.
	Deployment string `json:"deployment,omitempty" space:"-"`
	Type       string `json:"type"`
	// Field holds an entry's state.
	Field       string       `json:"field"`
	States      []State      `json:"states"`
	Transitions []Transition `json:"transitions"`
}

// A State is a node of a Workflow.
type State struct {
	Name string `json:"name"`
	// Start is set if entries are written in this state, and Final if it has no
	// step.
	Start bool `json:"start,omitempty"`
	Final bool `json:"final,omitempty"`
	// Worker names the step's worker within its deployment, if it has one.
	Worker string `json:"worker,omitempty"`
	// Action is as in worker.Action.Kind, and Awaits the type that it waits for.
	Action string `json:"action,omitempty"`
	Awaits string `json:"awaits,omitempty"`
	// Live and Dead count the entries in the state. They are set by Workflows.
	Live int64 `json:"live" space:"-"`
	Dead int64 `json:"dead" space:"-"`
}

// A Transition is an edge of a Workflow.
type Transition struct {
	From string `json:"from"`
	To   string `json:"to"`
	// When is a branch's condition, and After the time of an expiry.
	When  string         `json:"when,omitempty"`
	After space.Duration `json:"after,omitempty"`
}

func (w *Workflow) in(state string) space.Template {
	return space.Match(w.Type, space.Eq(w.Field, state))
}

func (w *Workflow) count(counts *census) {
	w.States = slices.Clone(w.States)
	for i := range w.States {
		state := &w.States[i]
		counts.add(&state.Live, w.in(state.Name), space.Live)
		counts.add(&state.Dead, w.in(state.Name), space.Dead)
	}
}

// Workflows returns those of one deployment or, if name is empty, of all, with
// the number of entries in each state.
func Workflows(ctx context.Context, s space.Space, name string) ([]Workflow, error) {
	deployed, err := space.ReadAll[Plan](ctx, s)
	if err != nil {
		return nil, explainDenial(err)
	}
	if deployed, err = (&view{plans: deployed}).selected(name); err != nil {
		return nil, err
	}
	var all []Workflow
	var counts census
	for _, d := range deployed {
		for _, w := range d.Value.Workflows {
			w.Deployment = d.Value.Name
			w.count(&counts)
			all = append(all, w)
		}
	}
	return all, counts.take(ctx, s)
}
