package grid

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

// A Change is one difference that deploying makes.
type Change struct {
	// Action is "add", "change" or "remove".
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
}

// Deploy stores a plan in one command, replacing the deployment of that name,
// and returns what changed. Await waits for its workers.
func Deploy(ctx context.Context, s space.Space, plan *Plan) ([]Change, error) {
	return transition(ctx, s, plan.Name, plan)
}

// Undeploy removes a deployment with its subscriptions and state. Users'
// entries stay. If there is no such deployment, the error is ErrNotFound.
func Undeploy(ctx context.Context, s space.Space, name string) ([]Change, error) {
	return transition(ctx, s, name, nil)
}

// Preview returns what Deploy would change, and changes nothing.
func Preview(ctx context.Context, s space.Space, plan *Plan) ([]Change, error) {
	changes, _, err := prepare(ctx, s, plan.Name, plan)
	return changes, err
}

func transition(ctx context.Context, s space.Space, name string, next *Plan) ([]Change, error) {
	for {
		changes, ops, err := prepare(ctx, s, name, next)
		if err != nil {
			return nil, err
		}
		_, err = space.Do(ctx, space.OnPlatform(s), ops...)
		if overtaken := errors.Is(err, space.ErrConflict) || errors.Is(err, space.ErrExists); !overtaken || space.AsError(err).Op != 0 {
			return changes, err
		}
	}
}

// A turn is the entry that each deploy updates first, so that deploys that
// overlap are checked against each other.
type turn struct{}

func (turn) EntryType() string { return "space.DeployTurn" }

func takeTurn(ctx context.Context, s space.Space) (space.Op, error) {
	last, err := space.Read[turn](ctx, s)
	if errors.Is(err, space.ErrNotFound) {
		return space.NewWrite(turn{}, space.Unique("turn"))
	} else if errors.Is(err, space.ErrDenied) {
		err = space.ErrDenied.Errorf("the token lacks the deploy grant")
	}
	return space.UpdateOp{ID: last.ID, Version: last.Version}, err
}

// prepare returns the command that replaces a deployment with next, or nil.
func prepare(ctx context.Context, s space.Space, name string, next *Plan) ([]Change, []space.Op, error) {
	first, err := takeTurn(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	deployed, err := space.ReadAll[Plan](ctx, s)
	if err != nil {
		return nil, nil, err
	}
	var before []part
	others := map[partID]part{}
	for _, d := range deployed {
		for _, p := range partsOf(&d.Value) {
			if d.Value.Name == name {
				before = append(before, p)
			} else {
				others[p.partID] = p
			}
		}
	}
	if before == nil && next == nil {
		return nil, nil, errNotDeployed(name)
	}
	changes, ops, err := compare(before, partsOf(next), others)
	return changes, append([]space.Op{first}, ops...), err
}

func errNotDeployed(name string) error {
	return space.ErrNotFound.Errorf("there is no deployment %.80q; `space status` lists them", name)
}

func compare(before, after []part, others map[partID]part) (changes []Change, ops []space.Op, _ error) {
	for _, p := range before {
		if slices.ContainsFunc(after, p.sameAs) {
			continue
		}
		changes = append(changes, Change{"remove", p.kind, p.name})
		if _, shared := others[p.partID]; !shared {
			ops = append(ops, p.drop...)
		}
	}
	for _, p := range after {
		if other, shared := others[p.partID]; shared && !other.content.Equal(p.content) {
			return nil, nil, space.ErrConflict.Errorf("deployment %s already has a different %s %s: make the two agree, or rename one", other.deployment, p.kind, p.name)
		}
		if i := slices.IndexFunc(before, p.sameAs); i < 0 {
			changes = append(changes, Change{"add", p.kind, p.name})
		} else if !before[i].content.Equal(p.content) {
			changes = append(changes, Change{"change", p.kind, p.name})
		}
		ops = append(ops, p.store...)
	}
	return changes, ops, nil
}

// A part is one piece of a plan, with how to store it and how to drop it.
type part struct {
	partID
	deployment  string
	content     space.Value
	store, drop []space.Op
}

type partID struct{ kind, name string }

func (p part) sameAs(other part) bool { return p.partID == other.partID }

func partsOf(plan *Plan) (parts []part) {
	if plan == nil {
		return nil
	}
	add := func(kind, name string, content any, store []space.Op, drop ...space.Op) {
		value, _ := space.ValueOf(content) // a plan holds only what can be stored
		parts = append(parts, part{partID{kind, name}, plan.Name, value, store, drop})
	}
	put := func(typeName, name string, fields space.Fields) []space.Op {
		return []space.Op{space.WriteOp{Type: typeName, Fields: fields, Unique: name, Replace: true}}
	}
	fields, _ := space.Marshal(plan)
	add("deployment", plan.Name, fields, put(plan.EntryType(), plan.Name, fields), clearAll(templateOf[Plan](plan.Name)))
	for _, d := range plan.Declarations {
		kind := strings.ToLower(strings.TrimPrefix(d.Type, "space."))
		add(kind, d.Name, d.Fields, put(d.Type, d.Name, d.Fields), clearAll(space.Template{Type: d.Type, Unique: d.Name}))
	}
	for _, q := range plan.Queues {
		q.Durable = true
		add("subscription", q.Name, q, []space.Op{q}, space.UnsubscribeOp{Name: q.Name})
	}
	for _, w := range plan.Workers {
		add("worker", plan.Name+"/"+w.Name, w, nil)
	}
	for _, s := range plan.Services {
		owner := plan.Owner(s)
		add(cmp.Or(s.Kind, "service"), owner, s, nil, clearAll(space.Match(StateEntries, space.Eq("owner", owner))), blob.DropOwned(owner))
	}
	return parts
}

func clearAll(t space.Template) space.ClearOp {
	return space.ClearOp{Templates: []space.Template{t}, Status: space.AnyStatus}
}
