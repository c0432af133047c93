package descriptor

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var optionKeys = []string{
	"env", "dir", "headers", "retry", "timeout", "lease", "grace", "batch", "limit",
	"instances", "hosts", "per_host", "per_machine", "requires", "colocated", "opposed", "isolated",
}

func compileWorkers(d *Doc, section *Node) {
	for name, n := range section.Pairs() {
		var spec worker.Spec
		if n.Get("run") != nil {
			spec = d.Spec(n, space.Template{}, "", "run")
		} else {
			n.Allow(slices.Concat([]string{"take", "write", "run"}, actionKeys, optionKeys)...)
			spec = d.Spec(n, d.Template(n.Need("take")), n.Get("write").TypeName(), "take", "write")
		}
		spec.Name, spec.Write = name.Name(), d.TypeName(n.Get("write"))
		if spec.Write != "" && spec.Write == spec.Take.Type && len(spec.Take.Where) == 0 {
			n.Get("write").Errorf("%s would take what it writes, forever: give take a match, or write another type", spec.Name)
		}
		for _, key := range []string{"take", "write"} {
			if typeName := map[string]string{"take": spec.Take.Type, "write": spec.Write}[key]; space.IsPlatformType(typeName) {
				n.Get(key).Errorf("a worker cannot %s %s, which belongs to the platform", key, typeName)
			}
		}
		d.AddWorker(name, spec)
	}
}

// AddWorker adds a worker, defined at n, to the plan.
func (d *Doc) AddWorker(n *Node, spec worker.Spec) {
	if d.workers[spec.Name] {
		n.Errorf("two workers have the name %s", spec.Name)
	}
	d.workers[spec.Name] = true
	d.Plan.Workers = append(d.Plan.Workers, spec)
}

// Template reads a type's name, or {type, match}. A list to match is a choice.
func (d *Doc) Template(n *Node) space.Template {
	if !n.IsMapping() {
		return space.Template{Type: d.TypeName(n)}
	}
	t := space.Template{Type: d.TypeName(n.Allow("type", "match").Need("type"))}
	for key, value := range n.Get("match").Pairs() {
		field := key.Text()
		outer, _, _ := strings.Cut(field, ".")
		if d.CheckField(key, t.Type, outer); !value.IsList() {
			t.Where = append(t.Where, space.Eq(field, d.FieldValue(value, t.Type, field)))
			continue
		}
		var choices []space.Value
		for _, item := range value.Items() {
			choices = append(choices, d.FieldValue(item, t.Type, field))
		}
		t.Where = append(t.Where, space.In(field, choices...))
	}
	return t
}

// Spec reads the action and the options that steps and workers share. The
// action's result goes into an entry of type resultType. The caller reads
// ownKeys; any other key is an error.
func (d *Doc) Spec(n *Node, take space.Template, resultType string, ownKeys ...string) worker.Spec {
	n.Allow(slices.Concat(ownKeys, actionKeys, optionKeys)...)
	retry := n.Get("retry").Allow("attempts", "backoff")
	spec := worker.Spec{
		Take: take, Action: d.action(n, take.Type, resultType), Hosts: n.Get("hosts").Texts(),
		Options: worker.Options{
			Attempts: retry.Get("attempts").Int(1, 1_000_000), Backoff: retry.Get("backoff").Duration(),
			Timeout: n.Get("timeout").Duration(), Lease: n.Get("lease").Duration(), Grace: n.Get("grace").Duration(),
			Batch: n.Get("batch").Int(1, 10_000), Limit: n.Get("limit").Int(1, 1_000_000),
		},
		Placement: worker.Placement{
			PerHost: n.Get("per_host").Int(1, grid.MaxInstances), PerMachine: n.Get("per_machine").Int(1, grid.MaxInstances),
			Requires: d.workerNames(n.Get("requires")), Colocated: d.workerNames(n.Get("colocated")),
			Opposed: d.workerNames(n.Get("opposed")), Isolated: d.workerNames(n.Get("isolated")),
		},
	}
	if spec.Action.Command() != nil {
		spec.Files = d.Plan.FilesDigest()
	}
	switch instances := n.Get("instances"); {
	case instances.IsMapping():
		spec.Scale = scale(instances)
	case instances.Text() == "0":
		spec.Scale = new(worker.Scale)
	default:
		spec.Instances = instances.Int(0, grid.MaxInstances)
	}
	return spec
}

func scale(n *Node) *worker.Scale {
	s := &worker.Scale{Min: 1, Backlog: worker.DefaultBatch}
	if least := n.Allow("min", "max", "backlog").Get("min"); least != nil {
		s.Min = least.Int(0, grid.MaxInstances)
	}
	if backlog := n.Get("backlog"); backlog != nil {
		s.Backlog = backlog.Int(1, 1_000_000_000)
	}
	s.Max = n.Need("max").Int(max(s.Min, 1), grid.MaxInstances)
	return s
}

// workerNames reads names that are checked once all workers are known.
func (d *Doc) workerNames(n *Node) []string {
	d.references = append(d.references, n.Items()...)
	return n.Texts()
}

func (d *Doc) checkReferences() {
	for _, n := range d.references {
		if !d.workers[n.Text()] && d.err == nil {
			var known []string
			for _, spec := range d.Plan.Workers {
				known = append(known, spec.Name)
			}
			n.Errorf("%s names %.60q, which is no worker of this deployment; %s", n.label, n.Text(), Suggest(n.Text(), known))
		}
	}
}
