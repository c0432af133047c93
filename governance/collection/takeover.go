package collection

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// takeOver fences off any predecessor, and brings what it left in line with def.
func (k *keeper) takeOver(ctx context.Context, owner string, def Definition) error {
	create, err := space.NewWrite(progress{Owner: owner, Definition: def}, space.Unique(owner))
	if err != nil {
		return err
	}
	// The trim drops nothing, but fails if the collection has been undeployed.
	if _, err := space.Do(ctx, k.space, space.TrimOp{Queue: owner}, create); err != nil && !errors.Is(err, space.ErrExists) {
		return err
	}
	for err = space.ErrConflict; errors.Is(err, space.ErrConflict); {
		if k.state, err = space.Read[progress](ctx, k.space, space.WithUnique(owner)); err == nil {
			err = k.commit(ctx)
		}
	}
	if err != nil {
		return err
	}
	state := &k.state.Value
	was := state.Definition
	if err := cmp.Or(k.compile(was), k.loadRecency(ctx), k.loadGroups(ctx)); err != nil {
		return err
	}
	if was.Aggregate != nil && !was.Aggregate.equal(def.Aggregate) {
		if err := k.place(ctx, k.closeInterval(nil)); err != nil {
			return err
		}
	}
	if err := k.changeKey(ctx, def.Key); err != nil {
		return err
	}
	if def.Maintain != nil && (state.MaintainAt == 0 || state.MaintainAt > k.clock.Add(time.Duration(def.Maintain.Every))) {
		state.MaintainAt = k.clock.Add(time.Duration(def.Maintain.Every))
	}
	state.Definition.Key, state.Definition.Aggregate = def.Key, def.Aggregate
	if err := k.commit(ctx); err != nil {
		return err
	}
	if err := cmp.Or(k.compile(def), k.loadRecency(ctx), k.loadGroups(ctx)); err != nil {
		return err
	} else if was.MaxAge != def.MaxAge {
		if err := k.renewAges(ctx); err != nil {
			return err
		}
	}
	for k.evict(page) {
		if err := k.commit(ctx); err != nil {
			return err
		}
	}
	state.Definition = def
	return k.commit(ctx)
}

// changeKey removes the items that would not have the same key under a new one.
// They cannot be moved: nothing says how two that then shared a key would merge.
func (k *keeper) changeKey(ctx context.Context, sources []string) error {
	if slices.Equal(k.def.Key, sources) {
		return nil
	} else if len(k.def.Key) == 0 || len(sources) == 0 {
		k.clear(space.Match(k.items))
		return nil
	}
	c := compiler{reads: map[string]bool{}}
	exprs := c.exprs(sources)
	err := cmp.Or(c.err, k.commit(ctx))
	for after, more := space.Position(0), true; more && err == nil; {
		after, more, err = k.revisePage(ctx, after, func(e *space.Entry) {
			parts, _ := evalAll(exprs, e.Fields) // if that fails, there is no key
			if key, _ := Key(parts...); key != e.Unique {
				k.remove(e.Unique)
			}
		}, nil)
	}
	return err
}

func (k *keeper) loadGroups(ctx context.Context) error {
	if k.aggregator == nil {
		return nil
	}
	for e, err := range space.Scan(ctx, k.space, space.ReadOp{Search: space.Find(space.Match(grid.StateEntries, groupsOf(k.state.Value.Owner)...), 0)}) {
		g := new(group)
		if err := cmp.Or(err, e.Fields.Decode(g)); err != nil {
			return err
		}
		k.aggregator.adopt(g)
	}
	return nil
}

func (k *keeper) loadRecency(ctx context.Context) error {
	k.recent.order.Init()
	if clear(k.recent.elements); k.def.MaxItems == 0 {
		return nil
	}
	type stamped struct {
		key string
		at  int64
	}
	var all []stamped
	for e, err := range space.Scan(ctx, k.space, space.ReadOp{Search: space.Find(space.Match(k.items), 0)}) {
		if err != nil {
			return err
		}
		// Maintenance changes an item's Clock, but not its lease or its place in a list.
		at := int64(e.Clock)
		if len(k.key) == 0 {
			at = 0
		} else if !e.Expires.IsZero() {
			at = e.Expires.UnixMilli()
		}
		all = append(all, stamped{e.Unique, at})
	}
	slices.SortStableFunc(all, func(a, b stamped) int { return cmp.Compare(a.at, b.at) })
	for _, item := range all {
		k.recent.touch(item.key)
	}
	return nil
}

// renewAges gives the items the leases of a new MaxAge.
func (k *keeper) renewAges(ctx context.Context) (err error) {
	for after, more := space.Position(0), true; more && err == nil; {
		after, more, err = k.revisePage(ctx, after, func(e *space.Entry) {
			if left := e.Clock.Add(time.Duration(k.def.MaxAge)).Sub(k.clock); k.def.MaxAge == 0 || left > 0 {
				k.ops = append(k.ops, space.ExtendOp{ID: e.ID, TTL: max(left, 0)})
			} else {
				k.remove(e.Unique)
			}
		}, nil)
	}
	return err
}
