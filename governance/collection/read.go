package collection

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Item is one member of a collection.
type Item struct {
	// ID stays the same for as long as the item is in the collection.
	ID space.ID `json:"id,string"`
	// Key is empty in a list.
	Key    string       `json:"key,omitempty"`
	Fields space.Fields `json:"fields"`
	// Time is when it was inserted or, in a Change, when that happened.
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires,omitzero"`
}

// keyField holds the key in the entry of a map's item. Watchers need it there,
// since a subscription's copy has no unique value.
const keyField = "_key"

func itemOf(e *space.Entry) Item {
	item := Item{ID: cmp.Or(e.Change.Source, e.ID), Fields: e.Fields, Time: e.Time, Expires: e.Expires}
	if key, ok := e.Fields.Lookup(keyField); ok {
		item.Key, item.Fields = key.Text(), e.Fields.Without(keyField)
	}
	return item
}

// A Query selects items. The zero Query selects all, oldest first.
type Query struct {
	// Where is a condition, as in a derived collection.
	Where string
	// Max, if not zero, keeps only that many: the newest, unless Oldest is set.
	Max    int
	Oldest bool
	// Reverse puts the newest first.
	Reverse bool
}

// Read returns a collection's items. If there is no such collection, the error
// is ErrNotFound.
func Read(ctx context.Context, s space.Space, name string, q Query) ([]Item, error) {
	c, err := Load(ctx, s)
	if err != nil {
		return nil, err
	}
	return c.Read(ctx, name, q)
}

// Read is the function Read, on this catalog.
func (c *Catalog) Read(ctx context.Context, name string, q Query) ([]Item, error) {
	v, err := c.narrowed(name, q.Where)
	if err != nil {
		return nil, err
	} else if q.Max < 0 {
		return nil, space.ErrInvalid.Errorf("max must not be negative, but is %d", q.Max)
	}
	items, snapshot := []Item{}, c.Snapshot()
	for e, err := range space.Scan(ctx, c.space, space.ReadOp{Search: space.Find(v.template(), 0)}) {
		if err != nil {
			return nil, explain(v, err)
		}
		item := itemOf(&e)
		if member, err := snapshot.admits(ctx, v, item.Fields); err != nil {
			return nil, err
		} else if !member {
			continue
		}
		if items = append(items, item); q.Oldest && len(items) == q.Max {
			break
		} else if q.Max > 0 && len(items) > q.Max {
			items = items[1:]
		}
	}
	if q.Reverse {
		slices.Reverse(items)
	}
	return items, nil
}

// Get returns the item of a map. If there is none, or no such collection, the
// error is ErrNotFound.
func Get(ctx context.Context, s space.Space, name string, key ...space.Value) (Item, error) {
	c, err := Load(ctx, s)
	if err != nil {
		return Item{}, err
	}
	item, err := c.Snapshot().find(ctx, name, key)
	if err != nil {
		return Item{}, err
	} else if item == nil {
		text, _ := Key(key...)
		return Item{}, space.ErrNotFound.Errorf("collection %s has no item %.80q", name, text)
	}
	return *item, nil
}

// Remove takes an item out of a collection, and out of those that it derives
// from. If it is not there, the error is ErrNotFound.
func Remove(ctx context.Context, s space.Space, name string, id space.ID) error {
	c, err := Load(ctx, s)
	if err != nil {
		return err
	}
	v, err := c.view(name)
	if err != nil {
		return err
	}
	t := v.template()
	t.ID = id
	reply, err := space.Do(ctx, s, space.ReadOp{Search: space.Find(t, 1)})
	if err != nil {
		return explain(v, err)
	}
	for _, e := range reply.Last().Entries {
		if member, err := c.Snapshot().admits(ctx, v, itemOf(&e).Fields); err != nil {
			return err
		} else if member && e.ID == id {
			_, err := space.Do(ctx, space.OnPlatform(s), space.CancelOp{ID: id})
			return err
		}
	}
	return space.ErrNotFound.Errorf("collection %s has no item with the id %s", name, id)
}

// A Summary describes a collection.
type Summary struct {
	Definition
	// Kind is "list" or "map".
	Kind  string `json:"kind"`
	Items int64  `json:"items"`
	// Problem says why the items of a derived collection cannot be told.
	Problem string `json:"problem,omitempty"`
}

// List describes the collections that the caller may read, by name.
func List(ctx context.Context, s space.Space) ([]Summary, error) {
	c, err := Load(ctx, s)
	if errors.Is(err, space.ErrDenied) {
		return []Summary{}, nil
	} else if err != nil {
		return nil, err
	}
	summaries := []Summary{}
	for _, name := range slices.Sorted(maps.Keys(c.definitions)) {
		summary, err := c.summarize(ctx, name)
		if errors.Is(err, space.ErrDenied) {
			continue
		} else if errors.Is(err, space.ErrUnavailable) || ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			summary.Problem = err.Error()
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

func (c *Catalog) summarize(ctx context.Context, name string) (Summary, error) {
	summary := Summary{Definition: c.definitions[name], Kind: "list"}
	v, err := c.view(name)
	if err != nil {
		return summary, err
	} else if len(v.stored.Key) > 0 {
		summary.Kind = "map"
	}
	if len(v.where) > 0 {
		items, err := c.Read(ctx, name, Query{})
		summary.Items = int64(len(items))
		return summary, err
	}
	reply, err := space.Do(ctx, c.space, space.CountOp{Templates: []space.Template{v.template()}})
	if err == nil {
		summary.Items = reply.Last().Count
	}
	return summary, err
}
