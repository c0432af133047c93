package grid

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// provision keeps the placements in step with the plans and the hosts.
func provision(ctx context.Context, s space.Space) error {
	return space.OnChange(ctx, s, []space.Template{templateOf[Plan](""), templateOf[announcement]("")}, func() error {
		deployed, plansErr := space.ReadAll[Plan](ctx, s)
		hosts, hostsErr := space.ReadAll[announcement](ctx, s)
		stored, placementsErr := space.ReadAll[placement](ctx, s)
		if err := cmp.Or(plansErr, hostsErr, placementsErr); err != nil {
			return err
		}
		current := layout{}
		for _, p := range stored {
			current[p.Value.Host] = p.Value.Instances
		}
		ops, err := current.changeTo(place(values(deployed), values(hosts), current))
		if err == nil && len(ops) > 0 {
			_, err = space.Do(ctx, space.OnPlatform(s), ops...)
		}
		return err
	})
}

func values[T any](items []space.Item[T]) []T {
	list := make([]T, len(items))
	for i := range items {
		list[i] = items[i].Value
	}
	return list
}

// A layout counts instances by host id, then by "deployment/worker".
type layout map[string]map[string]int

func (l layout) add(host, name string, n int) {
	if l[host] == nil {
		l[host] = map[string]int{}
	}
	l[host][name] += n
}

func (l layout) load(host string) (total int) {
	for _, n := range l[host] {
		total += n
	}
	return total
}

func (l layout) changeTo(next layout) (ops []space.Op, _ error) {
	for _, host := range slices.Sorted(maps.Keys(l)) {
		if next[host] == nil {
			ops = append(ops, clearAll(templateOf[placement](host)))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(next)) {
		if maps.Equal(l[host], next[host]) {
			continue
		}
		put, err := space.Put(host, placement{host, next[host]})
		if err != nil {
			return nil, err
		}
		ops = append(ops, put)
	}
	return ops, nil
}

// place spreads each worker's instances evenly over the hosts that can run it.
// Where that leaves a choice, an instance stays where it is, or else goes to
// the host with the least to do.
func place(plans []Plan, hosts []announcement, current layout) layout {
	next := layout{}
	for _, plan := range plans {
		for _, spec := range plan.Workers {
			able := slices.DeleteFunc(slices.Clone(hosts), func(h announcement) bool { return h.lacks(&spec) != "" })
			name := plan.Name + "/" + spec.Name
			slices.SortStableFunc(able, func(a, b announcement) int {
				return cmp.Or(current[b.ID][name]-current[a.ID][name], next.load(a.ID)-next.load(b.ID))
			})
			for i := 0; i < desiredInstances(&spec) && len(able) > 0; i++ {
				next.add(able[i%len(able)].ID, name, 1)
			}
		}
	}
	return next
}

func desiredInstances(spec *worker.Spec) int { return max(spec.Instances, 1) }

// lacks returns what keeps the host from running a worker, or "".
func (h *announcement) lacks(spec *worker.Spec) string {
	for _, label := range spec.Hosts {
		if !slices.Contains(h.Labels, label) {
			return "the label " + label
		}
	}
	if handler := spec.Action.Handler; handler != "" && !slices.Contains(h.Handlers, handler) {
		return "the handler " + handler
	}
	return ""
}
