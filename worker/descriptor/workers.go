package descriptor

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

const maxInstances = 10_000

var (
	actionKeys = []string{"set", "handler"}
	optionKeys = []string{"retry", "timeout", "instances", "hosts", "batch"}
)

func compileWorkers(d *Doc, section *Node) {
	for name, n := range section.Pairs() {
		take := d.Template(n.Need("take"))
		spec := d.Spec(n, take, n.Get("write").TypeName(), "take", "write")
		spec.Name, spec.Write = name.Name(), n.Get("write").TypeName()
		d.AddWorker(name, spec)
	}
}

// AddWorker adds a worker, defined at n, to the plan.
func (d *Doc) AddWorker(n *Node, spec worker.Spec) {
	if slices.ContainsFunc(d.Plan.Workers, func(other worker.Spec) bool { return other.Name == spec.Name }) {
		n.Errorf("two workers have the name %s", spec.Name)
	}
	d.Plan.Workers = append(d.Plan.Workers, spec)
}

// Template reads a type's name, or {type, match}. A list to match is a choice.
func (d *Doc) Template(n *Node) space.Template {
	if !n.IsMapping() {
		return space.Template{Type: n.TypeName()}
	}
	t := space.Template{Type: n.Allow("type", "match").Need("type").TypeName()}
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
	return worker.Spec{
		Take: take, Action: d.action(n, take.Type, resultType),
		Instances: n.Get("instances").Int(1, maxInstances), Hosts: n.Get("hosts").Texts(),
		Options: worker.Options{
			Attempts: retry.Get("attempts").Int(1, 1_000_000), Backoff: retry.Get("backoff").Duration(),
			Timeout: n.Get("timeout").Duration(), Batch: n.Get("batch").Int(1, 10_000),
		},
	}
}

func (d *Doc) action(n *Node, typeName, resultType string) worker.Action {
	given := slices.DeleteFunc(slices.Clone(actionKeys), func(key string) bool { return n.Get(key) == nil })
	if len(given) > 1 {
		n.Get(given[1]).Errorf("%s has two actions, %s and %s: give each a step of its own", n.label, given[0], given[1])
	}
	action := worker.Action{Handler: n.Get("handler").Text()}
	var assigned []string
	for field, value := range n.Get("set").Pairs() {
		d.CheckField(field, resultType, field.Text())
		action.Set = append(action.Set, worker.Assignment{Field: field.Text(), Expr: d.Expr(value, typeName, assigned...)})
		assigned = append(assigned, field.Text())
	}
	return action
}

// Expr returns an expression over a type's fields and some more, once checked.
func (d *Doc) Expr(n *Node, typeName string, moreFields ...string) string {
	if n == nil {
		return ""
	}
	compiled, err := expr.Compile(n.Text())
	if n.Check(err); err != nil {
		return ""
	}
	for _, field := range compiled.Fields() {
		if !slices.Contains(moreFields, field) {
			d.CheckField(n, typeName, field)
		}
	}
	return n.Text()
}
