package registry

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A Lifecycle is the states that an artifact can be in.
type Lifecycle struct {
	Name, Initial string
	States        []State
}

// EntryType implements space.Typed.
func (Lifecycle) EntryType() string { return "space.Lifecycle" }

// A State is one stage of a lifecycle.
type State struct {
	Name        string
	Transitions []Transition `space:",omitempty"`
}

// A Transition is an action, and the state that it leads to.
type Transition struct{ Action, To string }

// State returns the state of that name, or a zero one.
func (l *Lifecycle) State(name string) State {
	if i := slices.IndexFunc(l.States, func(s State) bool { return s.Name == name }); i >= 0 {
		return l.States[i]
	}
	return State{}
}

// Section returns the lifecycles section of a descriptor.
func Section() descriptor.Section { return descriptor.Section{Key: "lifecycles", Compile: compile} }

func compile(d *descriptor.Doc, section *descriptor.Node) {
	for name, n := range section.Pairs() {
		states := n.Allow("initial", "states").Need("states")
		var known []string
		for state := range states.Pairs() {
			known = append(known, state.Text())
		}
		stateOf := func(n *descriptor.Node) string {
			if n != nil && !slices.Contains(known, n.Text()) {
				n.Errorf("lifecycle %s has no state %.60q; %s", name.Text(), n.Text(), descriptor.Suggest(n.Text(), known))
			}
			return n.Text()
		}
		lifecycle := Lifecycle{Name: name.Name(), Initial: stateOf(n.Need("initial"))}
		for stateName, transitions := range states.Pairs() {
			state := State{Name: stateName.Text()}
			for action, to := range transitions.Pairs() {
				state.Transitions = append(state.Transitions, Transition{action.Text(), stateOf(to)})
			}
			lifecycle.States = append(lifecycle.States, state)
		}
		name.Check(grid.Declare(&d.Plan, lifecycle.Name, lifecycle))
	}
	d.Plan.Services = append(d.Plan.Services, grid.Service{Kind: Kind, Name: "registry", Shared: true})
}
