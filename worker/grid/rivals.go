package grid

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A rivalry is a worker that takes entries which a service takes too.
type rivalry struct{ worker, takes, service string }

// A lineage gives each type's supertype.
type lineage map[string]string

func (l lineage) descends(name, from string) bool {
	for depth := 0; name != from && depth < space.MaxSupertypes; depth++ {
		name = l[name]
	}
	return name == from
}

// checkRivals refuses a plan that brings about a rivalry, whichever deployments
// the worker, the service and the types belong to. Previous may be nil.
func checkRivals(previous, next *Plan, others []*Plan, declared []space.Item[space.Type]) error {
	before := lineage{}
	for _, t := range declared {
		before[t.Value.Name] = t.Value.Extends
	}
	previous, after := cmp.Or(previous, new(Plan)), maps.Clone(before)
	for _, d := range previous.Declarations {
		if d.Type == space.TypeEntries {
			delete(after, d.Name)
		}
	}
	plans := append([]*Plan{next}, others...)
	for _, plan := range plans {
		for _, d := range plan.Declarations {
			if d.Type == space.TypeEntries {
				after[d.Name] = d.Fields.Get("extends").Text()
			}
		}
	}
	known := rivalries(append([]*Plan{previous}, others...), before)
	for _, r := range rivalries(plans, after) {
		if !slices.Contains(known, r) {
			return space.ErrInvalid.Errorf("worker %s takes %s, as the %s service does, so each would miss some: "+
				"make it a node of a network, which gets its own copy", r.worker, r.takes, r.service)
		}
	}
	return nil
}

func rivalries(plans []*Plan, types lineage) (all []rivalry) {
	takers := map[string]string{}
	for _, plan := range plans {
		for _, s := range plan.Services {
			for _, name := range s.Takes {
				takers[name] = s.Kind
			}
		}
	}
	for _, taken := range slices.Sorted(maps.Keys(takers)) {
		for _, plan := range plans {
			for _, w := range plan.Workers {
				if w.Take.Queue == "" && types.descends(w.Take.Type, taken) {
					all = append(all, rivalry{plan.qualify(w.Name), w.Take.Type, takers[taken]})
				}
			}
		}
	}
	return all
}
