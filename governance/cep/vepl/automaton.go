package vepl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// An exit is a place with an edge, or the end, and the windows that are opened
// on the way there.
type exit struct {
	place int
	opens []int
}

// exits returns where a token that is at some places can go without an event.
// If that is the end, it is all that is returned.
func (b *builder) exits(from []int) (found []exit) {
	seen := map[int]bool{}
	var visit func(at int, opens []int)
	visit = func(at int, opens []int) {
		if seen[at] {
			return
		}
		p := &b.places[at]
		if seen[at] = true; len(p.next) == 0 {
			found = append(found, exit{at, opens})
		}
		for _, next := range p.next {
			visit(next, slices.Concat(opens, p.opens))
		}
	}
	for _, at := range from {
		visit(at, nil)
	}
	if b.work += len(seen); b.work > 50*maxSize {
		b.tooLarge()
	} else if seen[end] {
		return nil
	}

	slices.SortFunc(found, func(x, y exit) int { return cmp.Compare(x.place, y.place) })
	return found
}

// end is the place at which a pattern has matched.
const end = 0

// automaton returns the states that a token can be in. Where alternatives begin
// alike, one state stands for all of them, so that a token need not guess.
func (b *builder) automaton(start int) []plan.State {
	numbers := map[string]int{}
	var queue [][]exit
	stateOf := func(places []int) int {
		exits := b.exits(places)
		key := fmt.Sprint(exits)
		if _, known := numbers[key]; !known {
			numbers[key], queue = len(queue), append(queue, exits)
		}
		return numbers[key]
	}
	stateOf([]int{start})
	var states []plan.State
	for size := 0; len(states) < len(queue); {
		edges, targets := b.merge(queue[len(states)])
		for i := range edges {
			edges[i].To = stateOf(targets[i])
		}
		slices.SortStableFunc(edges, func(x, y plan.Edge) int { return cmp.Compare(rank(x), rank(y)) })
		if states, size = append(states, plan.State{Edges: edges}), size+len(edges); size > maxSize {
			b.tooLarge()
		}
	}
	markKnown(states)
	return states
}

// rank puts an edge for a named event before one for any other.
func rank(e plan.Edge) int {
	if e.Negated {
		return 1
	}
	return 0
}

// merge returns an edge for each different test among the exits, and the places
// that each leads to.
func (b *builder) merge(exits []exit) (edges []plan.Edge, targets [][]int) {
	byTest := map[string]int{}
	for _, x := range exits {
		edge := *b.places[x.place].edge
		edge.Within = slices.DeleteFunc(slices.Clone(edge.Within), func(w int) bool { return slices.Contains(x.opens, w) })
		test := fmt.Sprint(edge.Ports, edge.Negated, edge.Binds, edge.Within)
		i, known := byTest[test]
		if !known {
			i, byTest[test] = len(edges), len(edges)
			edges, targets = append(edges, edge), append(targets, nil)
		}
		edges[i].Opens, targets[i] = append(edges[i].Opens, x.opens...), append(targets[i], edge.To)
	}
	return edges, targets
}

// markKnown finds the variables that are bound on every way to each state, by
// which its tokens can be indexed.
func markKnown(states []plan.State) {
	bound := map[int][]int{0: nil}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		for _, edge := range states[queue[0]].Edges {
			after := slices.Clone(bound[queue[0]])
			for _, bind := range edge.Binds {
				if !slices.Contains(after, bind.Variable) {
					after = append(after, bind.Variable)
				}
			}
			before, reached := bound[edge.To]
			if reached {
				after = slices.DeleteFunc(after, func(v int) bool { return !slices.Contains(before, v) })
			}
			if !reached || len(after) < len(before) {
				bound[edge.To], queue = after, append(queue, edge.To)
			}
		}
	}
	for s, state := range states {
		for i, edge := range state.Edges {
			state.Edges[i].Known = slices.DeleteFunc(slices.Clone(edge.Binds), func(b plan.Bind) bool { return !slices.Contains(bound[s], b.Variable) })
		}
	}
}
