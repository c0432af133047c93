package collection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An arrival is what is to become an item, or to change one.
type arrival struct {
	// entry is its id in the queue, or 0 if it comes of an aggregate's group.
	entry         space.ID
	fields, extra space.Fields
	key           string
}

// place turns arrivals into writes and removals of items.
func (k *keeper) place(ctx context.Context, arrivals []arrival) error {
	arrivals = k.keyed(arrivals)
	olds, err := k.olds(ctx, arrivals)
	if err != nil {
		return err
	}
	for _, a := range arrivals {
		if olds != nil {
			a.extra = a.extra.With(oldField, space.Map(olds[a.key]))
		}
		item, remove, err := k.edit.apply(a.fields, a.extra)
		stored := item
		if len(k.key) > 0 {
			stored = item.With(keyField, space.String(a.key))
		}
		if err := cmp.Or(err, space.CheckSize(stored)); err != nil {
			k.reject(a, err)
			continue
		}
		if remove {
			k.remove(a.key)
			delete(olds, a.key)
			continue
		}
		k.ops = append(k.ops, space.WriteOp{Type: k.items, Fields: stored, Unique: a.key, Replace: true, TTL: time.Duration(k.def.MaxAge)})
		if olds != nil {
			olds[a.key] = item
		}
		if k.def.MaxItems > 0 {
			k.recent.touch(a.key)
			if stalest, ok := k.recent.evict(k.def.MaxItems); ok {
				k.remove(stalest)
				delete(olds, stalest)
			}
		}
	}
	return nil
}

// keyed gives each arrival its key, and rejects those that have none.
func (k *keeper) keyed(arrivals []arrival) []arrival {
	kept := arrivals[:0]
	for _, a := range arrivals {
		if len(k.key) == 0 {
			k.state.Value.Serial++
			a.key = strconv.FormatInt(k.state.Value.Serial, 10)
		} else if parts, err := evalAll(k.key, a.fields.Merge(a.extra)); err != nil {
			k.reject(a, err)
			continue
		} else if a.key, _ = Key(parts...); a.key == "" {
			k.reject(a, fmt.Errorf("its key %s is missing", k.key[slices.IndexFunc(parts, space.Value.IsNull)]))
			continue
		}
		kept = append(kept, a)
	}
	return kept
}

// olds returns the items that have the arrivals' keys, or nil if no expression
// looks at them. The commit fails if one has gone by then.
func (k *keeper) olds(ctx context.Context, arrivals []arrival) (map[string]space.Fields, error) {
	if !k.reads[oldField] || len(k.key) == 0 {
		return nil, nil
	}
	olds := map[string]space.Fields{}
	var templates []space.Template
	for _, a := range arrivals {
		if _, listed := olds[a.key]; !listed {
			olds[a.key], templates = space.Fields{}, append(templates, space.Template{Type: k.items, Unique: a.key})
		}
	}
	for some := range slices.Chunk(templates, space.MaxTemplates) {
		for e, err := range space.Scan(ctx, k.space, space.ReadOp{Search: space.Search{Templates: some}}) {
			if err != nil {
				return nil, err
			}
			olds[e.Unique], k.ops = itemOf(&e).Fields, append(k.ops, space.CheckOp{ID: e.ID})
		}
	}
	return olds, nil
}

// evict removes up to n items that are over MaxItems, and reports whether it
// stopped for that reason.
func (k *keeper) evict(n int) bool {
	for ; n > 0 && k.def.MaxItems > 0; n-- {
		stalest, ok := k.recent.evict(k.def.MaxItems)
		if !ok {
			break
		}
		k.remove(stalest)
	}
	return n == 0
}

func (k *keeper) remove(key string) {
	k.recent.forget(key)
	k.clear(space.Template{Type: k.items, Unique: key})
}

func (k *keeper) clear(t space.Template) {
	k.ops = append(k.ops, space.ClearOp{Templates: []space.Template{t}})
}

// maintainPage runs the maintenance on the next page of items. Entries get
// their turn between pages.
func (k *keeper) maintainPage(ctx context.Context) error {
	state := &k.state.Value
	_, _, err := k.revisePage(ctx, space.Position(state.Maintained), func(e *space.Entry) {
		item, remove, err := k.maintain.apply(e.Fields, space.Fields{})
		switch err = cmp.Or(err, space.CheckSize(item)); {
		case err != nil:
			k.count(fmt.Errorf("maintaining an item: %w", err))
		case remove:
			k.remove(e.Unique)
		case !space.Map(item).Equal(space.Map(e.Fields)):
			k.ops = append(k.ops, space.UpdateOp{ID: e.ID, Set: item, Replace: true})
		}
	}, func(last space.Position, more bool) {
		if state.Maintained = int64(last); !more {
			state.Maintained, state.MaintainAt = 0, k.clock.Add(time.Duration(k.def.Maintain.Every))
		}
	})
	return err
}

// revisePage commits what revise makes of a page of items. If there is a note
// function, it can record in the progress how far the page goes.
func (k *keeper) revisePage(ctx context.Context, after space.Position, revise func(*space.Entry), note func(last space.Position, more bool)) (last space.Position, more bool, _ error) {
	reply, err := space.Do(ctx, k.space, space.ReadOp{Search: space.Find(space.Match(k.items), page), After: after})
	if err != nil {
		return 0, false, err
	}
	size := 0
	last, more = after, reply.Last().More
	for _, e := range reply.Last().Entries {
		if size >= stepBytes {
			more = true
			break
		}
		last, size = e.Position(), size+e.Fields.Size()
		revise(&e)
	}
	if note != nil {
		note(last, more)
	}
	for {
		ops := slices.Clone(k.ops)
		err := k.commit(ctx)
		if !errors.Is(err, space.ErrNotFound) || space.AsError(err).Op == 0 {
			return last, more, err
		}
		// That item has expired since it was read.
		at := space.AsError(err).Op - 1
		k.ops = slices.Delete(ops, at, at+1)
	}
}
