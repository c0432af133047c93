package registry

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const mostVotes = 1000

// Section returns the lifecycles section of a descriptor.
func Section() descriptor.Section { return descriptor.Section{Key: "lifecycles", Compile: compile} }

func compile(d *descriptor.Doc, section *descriptor.Node) {
	for name, n := range section.Pairs() {
		var lifecycle Lifecycle
		if n.IsMapping() {
			lifecycle = readLifecycle(d, name.Text(), n)
		} else if data, err := d.ReadFile(n.Text()); err != nil {
			n.Check(err)
		} else {
			lifecycle, err = ParseXML(n.Text(), data)
			d.Fail(err)
		}
		lifecycle.Name = name.Name()
		d.Plan.Notes = append(d.Plan.Notes, lifecycle.Warnings()...)
		name.Check(grid.Declare(&d.Plan, lifecycle.Name, lifecycle))
	}
	d.Plan.Services = append(d.Plan.Services, grid.Service{
		Kind: Kind, Name: "registry", Shared: true, Takes: []string{space.TypeOf[ArtifactChange](), space.TypeOf[LifecycleChange]()},
	})
}

func readLifecycle(d *descriptor.Doc, name string, n *descriptor.Node) Lifecycle {
	states := n.Allow("initial", "states", "checkpoints").Need("states")
	var known []string
	for state := range states.Pairs() {
		known = append(known, label(state))
	}
	stateOf := func(n *descriptor.Node) string { return oneOf(n, known, "lifecycle "+name+" has no state") }
	for state := range n.Get("checkpoints").Pairs() {
		stateOf(state)
	}
	lifecycle := Lifecycle{Initial: stateOf(n.Need("initial"))}
	for stateName, transitions := range states.Pairs() {
		state := State{Name: stateName.Text(), Checkpoints: readCheckpoints(n.Get("checkpoints").Get(stateName.Text()))}
		for action, to := range transitions.Pairs() {
			t := Transition{Action: label(action)}
			if to.IsMapping() {
				t.readGates(d, &state, to.Allow("to", "checks", "roles", "votes", "require", "after", "during"))
				to = to.Need("to")
			}
			t.To = stateOf(to)
			state.Transitions = append(state.Transitions, t)
		}
		lifecycle.States = append(lifecycle.States, state)
	}
	return lifecycle
}

// label reads the name of a state, an action, an item or a checkpoint.
func label(n *descriptor.Node) string {
	if n != nil {
		n.Check(checkLabel(n.Text()))
	}
	return n.Text()
}

func oneOf(n *descriptor.Node, known []string, complaint string) string {
	if n != nil && !slices.Contains(known, n.Text()) {
		n.Errorf("%s %.60q; %s", complaint, n.Text(), descriptor.Suggest(n.Text(), known))
	}
	return n.Text()
}

// roles refuses an empty list, which could mean anybody or nobody.
func roles(n *descriptor.Node) []string {
	if n != nil && len(n.Items()) == 0 {
		n.Errorf("roles needs a role; leave it out to admit anybody")
	}
	return n.Texts()
}

func (t *Transition) readGates(d *descriptor.Doc, state *State, n *descriptor.Node) {
	t.Roles, t.After = roles(n.Get("roles")), space.Duration(n.Get("after").Duration())
	for _, check := range n.Get("checks").Items() {
		var item CheckItem
		if check.IsMapping() {
			item = CheckItem{Name: label(check.Allow("name", "roles").Need("name")), Roles: roles(check.Get("roles"))}
		} else {
			item.Name = label(check)
		}
		switch same := state.item(item.Name); {
		case same == nil || same.Name != item.Name:
			state.Items = append(state.Items, item)
		case same.Roles == nil:
			same.Roles = item.Roles
		case item.Roles != nil && !slices.Equal(same.Roles, item.Roles):
			check.Errorf("another action of %s gives the item %q other roles", state.Name, item.Name)
		}
		t.Checks = append(t.Checks, item.Name)
	}
	votes := n.Get("votes")
	if votes.IsMapping() {
		t.VoteRoles, votes = roles(votes.Allow("count", "roles").Get("roles")), votes.Need("count")
	}
	t.Votes = votes.Int(1, mostVotes)
	for _, condition := range n.Get("require").Items() {
		t.Require = append(t.Require, d.Expr(condition, ""))
	}
	checkpoints := names(state.Checkpoints, func(c Checkpoint) string { return c.Name })
	for _, checkpoint := range n.Get("during").Items() {
		t.During = append(t.During, oneOf(checkpoint, checkpoints, "state "+state.Name+" has no checkpoint"))
	}
}

func readCheckpoints(n *descriptor.Node) (checkpoints []Checkpoint) {
	for name, bounds := range n.Pairs() {
		bounds.Allow("min", "max", "colour")
		c := Checkpoint{Name: label(name), Min: space.Duration(bounds.Get("min").Duration()), Max: space.Duration(bounds.Get("max").Duration()), Colour: bounds.Get("colour").Text()}
		if c.Max != 0 && c.Max <= c.Min {
			name.Errorf("the max of checkpoint %s must be above its min", c.Name)
		}
		checkpoints = append(checkpoints, c)
	}
	return checkpoints
}
