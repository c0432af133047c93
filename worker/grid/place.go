package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// An arrangement is where all workers are to run. It follows from a view alone,
// so status can say what the provisioner does, and why.
type arrangement struct {
	hosts   []announcement
	current layout
	tenants map[string]*tenant // by "deployment/worker"
	layout  layout
	load    map[string]int // by host id
}

// A tenant is a worker that is being placed.
type tenant struct {
	name string
	spec *worker.Spec
	// able are the hosts that can run it, less those that it was barred from.
	able                    []*announcement
	wanted, placed, perHost int
	// opposed and isolated hold in both directions. followers are those that
	// are colocated with this one.
	requires, colocated, followers, opposed, isolated []*tenant
	// problem says why placed is less than wanted.
	problem string
}

// place arranges the workers. Whether one has what it requires, or is with what
// it must be, shows only once all are placed; if not, it is barred and all are
// placed again.
func (v *view) place() *arrangement {
	a := &arrangement{hosts: v.hosts, current: v.current, tenants: map[string]*tenant{}}
	var order []*tenant
	for i := range v.plans {
		plan := &v.plans[i].Value
		for j := range plan.Workers {
			order = append(order, a.admit(v, &v.plans[i].Entry, plan.qualify(plan.Workers[j].Name), &plan.Workers[j]))
		}
		a.associate(plan)
	}
	slices.SortStableFunc(order, func(a, b *tenant) int { return len(a.able) - len(b.able) }) // the choosiest first
	for barred := true; barred; {
		a.fill(order)
		barred = false
		for _, t := range order {
			barred = a.bar(t) || barred
		}
	}
	return a
}

func (a *arrangement) admit(v *view, deployment *space.Entry, name string, spec *worker.Spec) *tenant {
	t := &tenant{name: name, spec: spec, wanted: v.wanted(name, spec), perHost: spec.PerHost}
	needs := needsOf(spec)
	for i := range a.hosts {
		if h := &a.hosts[i]; !slices.ContainsFunc(needs, func(n need) bool { return !n.metBy(h) }) {
			t.able = append(t.able, h)
		}
	}
	// If no host is fit, it stays on some, which keep trying and say what they lack.
	if fit := slices.DeleteFunc(slices.Clone(t.able), func(h *announcement) bool {
		return h.Unfit[name] != "" && h.Unfit[name] == workerRevision(deployment, *spec)
	}); len(fit) > 0 {
		t.able = fit
	}
	if spec.EveryHost {
		t.perHost = min(t.wanted, cmp.Or(t.perHost, t.wanted))
		t.wanted = t.perHost * max(len(t.able), 1)
	}
	if len(t.able) == 0 {
		t.problem = unmet(needs, a.hosts)
	}
	a.tenants[name] = t
	return t
}

func (a *arrangement) associate(plan *Plan) {
	named := func(names []string) (others []*tenant) {
		for _, name := range names {
			if other := a.tenants[plan.qualify(name)]; other != nil {
				others = append(others, other)
			}
		}
		return others
	}
	for _, spec := range plan.Workers {
		t := a.tenants[plan.qualify(spec.Name)]
		t.requires, t.colocated = named(spec.Requires), named(spec.Colocated)
		for _, other := range t.colocated {
			other.followers = append(other.followers, t)
		}
		for _, other := range named(spec.Opposed) {
			t.opposed, other.opposed = append(t.opposed, other), append(other.opposed, t)
		}
		for _, other := range named(spec.Isolated) {
			t.isolated, other.isolated = append(t.isolated, other), append(other.isolated, t)
		}
	}
}

// fill places one instance of each worker in turn, so that none takes all the
// hosts from one that is opposed to it.
func (a *arrangement) fill(order []*tenant) {
	a.layout, a.load = layout{}, map[string]int{}
	for _, t := range order {
		t.placed = 0
	}
	for open := slices.Clone(order); len(open) > 0; {
		open = slices.DeleteFunc(open, func(t *tenant) bool { return t.placed == t.wanted || !a.placeOne(t) })
	}
}

func (a *arrangement) placeOne(t *tenant) bool {
	var best *announcement
	obstacle := ""
	for _, h := range t.able {
		if why := a.obstacle(t, h); why != "" {
			obstacle = why
		} else if best == nil || slices.Compare(a.cost(t, h), a.cost(t, best)) < 0 {
			best = h
		}
	}
	if best == nil {
		if obstacle != "" {
			t.problem = fmt.Sprintf("%d of %d instances have no host, because %s; add a host", t.wanted-t.placed, t.wanted, obstacle)
		}
		return false
	}
	if a.layout[best.ID] == nil {
		a.layout[best.ID] = map[string]int{}
	}
	a.layout[best.ID][t.name]++
	a.load[best.ID]++
	t.placed++
	return true
}

// obstacle returns what keeps one more instance off a host, or "".
func (a *arrangement) obstacle(t *tenant, h *announcement) string {
	if t.perHost > 0 && a.layout[h.ID][t.name] >= t.perHost {
		return fmt.Sprintf("a host may run only %d", t.perHost)
	} else if limit := t.spec.PerMachine; limit > 0 && a.onMachine(t, h) >= limit {
		return fmt.Sprintf("a machine may run only %d", limit)
	}
	for _, other := range t.opposed {
		if a.layout[h.ID][other.name] > 0 {
			return "it may not share a host with " + other.spec.Name
		}
	}
	for _, other := range t.isolated {
		if a.onMachine(other, h) > 0 {
			return "it may not share a machine with " + other.spec.Name
		}
	}
	return ""
}

func (a *arrangement) onMachine(t *tenant, h *announcement) (n int) {
	for i := range a.hosts {
		if a.hosts[i].Machine == h.Machine {
			n += a.layout[a.hosts[i].ID][t.name]
		}
	}
	return n
}

// cost ranks a host for one more instance, most weighty first: being with those
// that belong together, an even spread, staying put, and having little to do.
func (a *arrangement) cost(t *tenant, h *announcement) []int {
	here, apart, moves := a.layout[h.ID], 0, 0
	for _, other := range t.colocated {
		if here[other.name] == 0 && (other.placed == other.wanted || !slices.Contains(other.able, h)) {
			apart += 2
		}
	}
	for _, follower := range t.followers {
		if here[t.name] == 0 && here[follower.name] > 0 {
			apart--
		} else if t.placed == 0 && !slices.Contains(follower.able, h) {
			apart++
		}
	}
	if here[t.name] >= a.current[h.ID][t.name] {
		moves = 1
	}
	return []int{apart, here[t.name], moves, a.load[h.ID]}
}

// bar takes from a worker the hosts on which its associations do not hold, and
// reports whether it had to.
func (a *arrangement) bar(t *tenant) bool {
	able := len(t.able)
	for _, other := range t.requires {
		if other.placed == 0 && t.placed > 0 {
			t.able, t.problem = nil, "it requires "+other.spec.Name+", which is not running"
		}
	}
	for _, other := range t.colocated {
		t.able = slices.DeleteFunc(t.able, func(h *announcement) bool { return a.layout[h.ID][t.name] > 0 && a.layout[h.ID][other.name] == 0 })
		if len(t.able) == 0 && t.problem == "" {
			t.problem = "it must share a host with " + other.spec.Name + ", which is on none that can run it"
		}
	}
	return len(t.able) < able
}

// A need is something that a worker's host must have.
type need struct {
	what, remedy string
	metBy        func(*announcement) bool
}

func needsOf(spec *worker.Spec) (needs []need) {
	for _, label := range spec.Hosts {
		needs = append(needs, need{"the label " + label, ": start one with `space host --label " + label + "`", func(h *announcement) bool { return slices.Contains(h.Labels, label) }})
	}
	if handler := spec.Action.Handler; handler != "" {
		needs = append(needs, need{"the handler " + handler, ": register it in a Go program's grid.Host.Handlers", func(h *announcement) bool { return slices.Contains(h.Handlers, handler) }})
		if spec.TakesNothing() {
			needs = append(needs, need{"a template for the handler " + handler, ": register it in grid.Host.Takes", func(h *announcement) bool { return h.Takes[handler].Type != "" }})
		}
	}
	if len(spec.Machines) > 0 {
		needs = append(needs, need{"the name or address " + strings.Join(spec.Machines, " or "), "", func(h *announcement) bool {
			return slices.ContainsFunc(spec.Machines, func(name string) bool {
				return strings.EqualFold(name, h.Machine) || name == h.Name || slices.Contains(h.Addresses, name)
			})
		}})
	}
	return needs
}

const noHosts = "no host is connected"

// unmet says why no host will do.
func unmet(needs []need, hosts []announcement) string {
	if len(hosts) == 0 {
		return noHosts
	}
	var all []string
	for _, n := range needs {
		if !slices.ContainsFunc(hosts, func(h announcement) bool { return n.metBy(&h) }) {
			return "no host has " + n.what + "; it will run when one does" + n.remedy
		}
		all = append(all, n.what)
	}
	return "no one host has " + strings.Join(all, " and ") + "; it will run when one does"
}
