package rules

import (
	"context"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Rows that can come back to their rule through the space carry a count of the
// rules that they have been through, and every rule passes that on. The rule
// that closes a circle starts after the others, and so it is the one to see it.
const (
	hopsField = "_hops"
	// ruleField marks a row that its rule has also read within its engine.
	ruleField = "_rule"

	maxHops = 200
	// A circle that multiplies its entries is caught by how many are deep in it.
	// Each entry that is not earns the rule some more.
	deepHops, maxDeep, deepAllowance = 8, 50_000, maxHops
)

// A loopGuard tells when a rule feeds itself through the space.
type loopGuard struct {
	// returning are the outputs that can lead to one of the rule's inputs.
	returning []string
	deep      int64
}

func (g *loopGuard) admit(hops int64) error {
	if hops < deepHops {
		g.deep = max(g.deep-deepAllowance, 0)
	} else if g.deep++; hops > maxHops || g.deep > maxDeep {
		return fmt.Errorf("%w: its rows came back through the space %d times", cep.ErrRunaway, hops)
	}
	return nil
}

// A wiring is stored beside each deployed Rule, so that a rule which starts need
// not compile all the others.
type wiring struct{ Inputs, Outputs []string }

// returningOutputs follows a program's outputs through the deployed rules.
func returningOutputs(ctx context.Context, s space.Space, own *cep.Program) ([]string, error) {
	plans, err := space.ReadAll[grid.Plan](ctx, s)
	if err != nil {
		return nil, err
	}
	var others []wiring
	for _, plan := range plans {
		for _, service := range plan.Value.Services {
			var w wiring
			if service.Kind == Kind && service.Config.Decode(&w) == nil { // or it writes nothing
				others = append(others, w)
			}
		}
	}
	supertypes, err := readSupertypes(ctx, s)
	if err != nil {
		return nil, err
	}
	// leads are the types from which an input of own can be reached.
	leads := slices.Clone(own.Inputs)
	leadsBack := func(name string) bool {
		return slices.ContainsFunc(append(supertypes.of(name), name), func(t string) bool { return slices.Contains(leads, t) })
	}
	for grown := true; grown; {
		before := len(others)
		others = slices.DeleteFunc(others, func(w wiring) bool {
			feeds := slices.ContainsFunc(w.Outputs, leadsBack)
			if feeds {
				leads = append(leads, w.Inputs...)
			}
			return feeds
		})
		grown = len(others) < before
	}
	return slices.DeleteFunc(slices.Clone(own.Outputs), func(name string) bool { return !leadsBack(name) }), nil
}

// A hierarchy gives each declared type's supertype.
type hierarchy map[string]string

func readSupertypes(ctx context.Context, s space.Space) (hierarchy, error) {
	declared, err := space.ReadAll[space.Type](ctx, s)
	h := hierarchy{}
	for _, t := range declared {
		h[t.Value.Name] = t.Value.Extends
	}
	return h, err
}

func (h hierarchy) of(name string) (supertypes []string) {
	for name = h[name]; name != "" && !slices.Contains(supertypes, name); name = h[name] {
		supertypes = append(supertypes, name)
	}
	return supertypes
}
