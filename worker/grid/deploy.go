package grid

import (
	"cmp"
	"context"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

// A Change is one difference that deploying makes.
type Change struct {
	// Action is "add", "change" or "remove".
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Differs names the settings that a "change" changes.
	Differs []string `json:"differs,omitempty"`
}

// Deploy stores a plan in one command, replacing the deployment of that name,
// and returns what changed. Await waits for its workers.
func Deploy(ctx context.Context, s space.Space, plan *Plan) ([]Change, error) {
	return replace(ctx, s, plan.Name, plan)
}

// Undeploy removes a deployment with its subscriptions and state. Users'
// entries stay. If there is no such deployment, the error is ErrNotFound.
func Undeploy(ctx context.Context, s space.Space, name string) ([]Change, error) {
	return replace(ctx, s, name, nil)
}

// Preview returns what Deploy would change, and changes nothing.
func Preview(ctx context.Context, s space.Space, plan *Plan) ([]Change, error) {
	t, err := begin(ctx, s, plan.Name, plan)
	if err != nil {
		return nil, err
	}
	changes, _, err := t.compare()
	return changes, err
}

// Additions returns what deploying the plan to an empty space would change.
func (p *Plan) Additions() ([]Change, error) {
	changes, _, err := (&transition{next: p}).compare()
	return changes, cmp.Or(p.check(), checkRivals(nil, p, nil, nil), err)
}

func replace(ctx context.Context, s space.Space, name string, plan *Plan) ([]Change, error) {
	for {
		t, err := begin(ctx, s, name, plan)
		if err != nil {
			return nil, err
		}
		changes, err := t.commit(ctx, s)
		if overtaken := errors.Is(err, space.ErrConflict) || errors.Is(err, space.ErrExists); !overtaken || !t.stale(ctx, s) {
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
	}
	return space.UpdateOp{ID: last.ID, Version: last.Version}, explainDenial(err)
}

func explainDenial(err error) error {
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("the token lacks the deploy grant")
	}
	return err
}

func errNotDeployed(name string) error {
	return space.ErrNotFound.Errorf("there is no deployment %.80q; `space status` lists them", name)
}

// A transition is one try at replacing a deployment. Either plan may be nil.
type transition struct {
	turn           space.Op
	previous, next *Plan
	others         map[partID]part
}

func begin(ctx context.Context, s space.Space, name string, plan *Plan) (t *transition, err error) {
	t = &transition{others: map[partID]part{}}
	if t.turn, err = takeTurn(ctx, s); err != nil {
		return nil, err
	}
	deployed, err := space.ReadAll[Plan](ctx, s)
	if err != nil {
		return nil, err
	}
	var others []*Plan
	for _, d := range deployed {
		if d.Value.Name == name {
			t.previous = &d.Value
			continue
		}
		others = append(others, &d.Value)
		for _, p := range partsOf(&d.Value) {
			t.others[p.partID] = p
		}
	}
	if plan == nil && t.previous == nil {
		return nil, errNotDeployed(name)
	} else if plan == nil {
		return t, nil
	}
	t.next = new(*plan)
	for _, amend := range plan.Amend {
		if err := amend(t.previous, t.next); err != nil {
			return nil, err
		}
	}
	types, err := space.ReadAll[space.Type](ctx, s)
	if err != nil {
		return nil, err
	}
	return t, cmp.Or(t.next.check(), checkRivals(t.previous, t.next, others, types), t.next.bundle(t.previous))
}

// stale reports whether another deploy has come since the transition began.
func (t *transition) stale(ctx context.Context, s space.Space) bool {
	now, err := takeTurn(ctx, s)
	return err == nil && now != t.turn
}

func (t *transition) commit(ctx context.Context, s space.Space) ([]Change, error) {
	uploaded, err := t.next.upload(ctx, s)
	if err != nil {
		return nil, err
	}
	changes, ops, err := t.compare()
	if err == nil {
		_, err = space.Do(ctx, space.OnPlatform(s), append([]space.Op{t.turn}, ops...)...)
	}
	if err == nil {
		return changes, nil
	} else if uploaded.ID != "" && ctx.Err() == nil && !errors.Is(err, space.ErrUnavailable) {
		_, _ = space.Do(ctx, space.OnPlatform(s), blob.Drop(uploaded)) // or else the next deploy drops it
	}
	return nil, err
}

// compare returns the changes, and the operations that make them.
func (t *transition) compare() (changes []Change, ops []space.Op, _ error) {
	before, after := partsOf(t.previous), partsOf(t.next)
	was, is := byID(before), byID(after)
	list := func(action string, p part, fields ...string) {
		if !p.unlisted {
			changes = append(changes, Change{action, p.kind, p.name, fields})
		}
	}
	for _, p := range before {
		if _, stays := is[p.partID]; stays {
			continue
		}
		list("remove", p)
		if _, shared := t.others[p.partID]; !shared {
			ops = append(ops, p.drop...)
		}
	}
	for _, p := range after {
		if other, shared := t.others[p.partID]; shared && !other.content.Equal(p.content) {
			return nil, nil, space.ErrConflict.Errorf("deployment %s already has a different %s %s: make the two agree, or rename one", other.deployment, p.kind, p.name)
		} else if size := p.content.Fields().Size(); size > space.MaxEntrySize {
			return nil, nil, space.ErrTooLarge.Errorf("without its files, %s %s takes %d bytes, over the limit of 1 MiB: split it", p.kind, p.name, size)
		}
		if old, existed := was[p.partID]; !existed {
			list("add", p)
		} else if !old.content.Equal(p.content) {
			list("change", p, differences(old.content.Fields(), p.content.Fields())...)
			ops = append(ops, p.reset...)
		}
		ops = append(ops, p.store...)
	}
	return changes, ops, nil
}

// differences returns the names of the fields that differ.
func differences(a, b space.Fields) (names []string) {
	for name := range a.Merge(b).All() {
		if !a.Get(name).Equal(b.Get(name)) {
			names = append(names, name)
		}
	}
	return names
}
