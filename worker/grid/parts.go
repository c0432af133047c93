package grid

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

// A part is one piece of a plan, with the operations that store it, that go
// with a change of it, and that drop it.
type part struct {
	partID
	deployment         string
	content            space.Value
	store, reset, drop []space.Op
	// unlisted is set on a service that only runs a declaration, whose changes
	// would repeat the declaration's.
	unlisted bool
}

type partID struct{ kind, name string }

func byID(parts []part) map[partID]part {
	index := make(map[partID]part, len(parts))
	for _, p := range parts {
		index[p.partID] = p
	}
	return index
}

func partsOf(plan *Plan) (parts []part) {
	if plan == nil {
		return nil
	}
	add := func(kind, name string, content any, p part) {
		p.partID, p.deployment = partID{kind, name}, plan.Name
		p.content, _ = space.ValueOf(content) // a plan holds only what can be stored
		parts = append(parts, p)
	}
	entry := func(typeName, name string, fields space.Fields) part {
		return part{
			store: []space.Op{space.WriteOp{Type: typeName, Fields: fields, Unique: name, Replace: true}},
			drop:  []space.Op{clearAll(space.Template{Type: typeName, Unique: name})},
		}
	}
	fields, _ := space.Marshal(plan)
	whole := entry(plan.EntryType(), plan.Name, fields)
	whole.store, whole.drop = append(whole.store, plan.dropUnusedFiles()), append(whole.drop, blob.DropOwned(plan.filesOwner()))
	add("deployment", plan.Name, fields, whole)
	for _, f := range plan.Files {
		add("file", plan.qualify(f.Name), f, part{})
	}
	for _, d := range plan.Declarations {
		add(strings.ToLower(strings.TrimPrefix(d.Type, "space.")), d.Name, d.Fields, entry(d.Type, d.Name, d.Fields))
	}
	for _, q := range plan.Queues {
		q.Durable = true
		add("subscription", q.Name, q, part{store: []space.Op{q}, drop: []space.Op{space.UnsubscribeOp{Name: q.Name}}})
	}
	for _, w := range plan.Workers {
		name := plan.qualify(w.Name)
		add("worker", name, w, part{
			reset: []space.Op{clearAll(templateOf[override](name))},
			drop:  []space.Op{clearAll(templateOf[override](name), templateOf[demand](name), templateOf[pause](name), logsOf(name))},
		})
	}
	for _, s := range plan.Services {
		owner := plan.Owner(s)
		state := []space.Template{space.Match(StateEntries, space.Eq("owner", owner)), templateOf[pause](owner), logsOf(owner)}
		for _, typeName := range s.Types {
			state = append(state, space.Match(typeName))
		}
		add(cmp.Or(s.Kind, "service"), owner, s, part{
			drop:     []space.Op{clearAll(state...), blob.DropOwned(owner), space.UnsubscribeOp{Name: owner}},
			unlisted: slices.ContainsFunc(plan.Declarations, func(d Declaration) bool { return d.Name == s.Name && d.Fields == s.Config }),
		})
	}
	return parts
}
