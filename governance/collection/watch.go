package collection

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A ChangeKind is a thing that happens to an item.
type ChangeKind string

// The kinds of change. An item that comes to satisfy a derived collection's
// condition is inserted into it, and one that ceases to is removed.
const (
	Inserted ChangeKind = "inserted"
	Updated  ChangeKind = "updated"
	Removed  ChangeKind = "removed"
)

// A Change is an item, and what happened to it.
type Change struct {
	Kind ChangeKind `json:"change"`
	Item
}

// WatchOptions adjust a watch.
type WatchOptions struct {
	// Where is a condition, as in a derived collection.
	Where string
	// Existing begins with the items that are there, as Inserted.
	Existing bool
	// Lease, if set, ends the watch unless Next is called that often. Otherwise
	// it lasts as long as the caller's connection.
	Lease time.Duration
}

// A Watcher reports a collection's changes, in order. It is not safe for
// concurrent use.
type Watcher struct {
	catalog      *Catalog
	view         *view
	subscription space.SubscribeOp
	changes      *space.Watcher
	// members are the items in a view that has conditions.
	members map[space.ID]bool
	// quiet is how many of the first changes only say what was there.
	quiet uint64
}

// Watch starts to watch a collection.
func Watch(ctx context.Context, s space.Space, name string, options WatchOptions) (*Watcher, error) {
	c, err := Load(ctx, s)
	if err != nil {
		return nil, err
	}
	v, err := c.narrowed(name, options.Where)
	if err != nil {
		return nil, err
	}
	w := &Watcher{catalog: c, view: v, members: map[space.ID]bool{}, subscription: space.SubscribeOp{
		Name: "watch/" + rand.Text(), Templates: []space.Template{v.template()}, On: space.Arrivals | space.Removals,
		Existing: options.Existing || len(v.where) > 0, Lease: options.Lease,
	}}
	reply, err := space.Do(ctx, s, w.subscription)
	if err != nil {
		return nil, explain(v, err)
	}
	if w.changes = space.ResumeWatch(s, w.subscription.Name, 0); !options.Existing {
		w.quiet = uint64(reply.Last().Count)
	}
	w.subscription.Renew = true
	return w, nil
}

// Next waits up to wait for changes. It may return none sooner. If the watcher
// has fallen so far behind that it missed some, the error is ErrGap.
func (w *Watcher) Next(ctx context.Context, wait time.Duration) ([]Change, error) {
	if w.subscription.Lease > 0 {
		if _, err := space.Do(ctx, w.catalog.space, w.subscription); err != nil {
			return nil, err
		}
		wait = min(wait, w.subscription.Lease/2)
	}
	entries, err := w.changes.Next(ctx, wait)
	if err != nil {
		return nil, err
	}
	var changes []Change
	snapshot := w.catalog.Snapshot()
	for i := range entries {
		e := &entries[i]
		kind, err := w.classify(ctx, snapshot, e)
		if err != nil {
			return changes, err
		} else if kind == "" || e.Change.Seq <= w.quiet {
			continue
		}
		changes = append(changes, Change{kind, itemOf(e)})
	}
	return changes, nil
}

// classify returns what a change of the stored collection is to the view, or "".
func (w *Watcher) classify(ctx context.Context, snapshot *Snapshot, e *space.Entry) (_ ChangeKind, err error) {
	was, is := e.Change.Kind != space.Written, e.Change.Kind&space.Arrivals != 0
	if len(w.view.where) > 0 {
		if was = w.members[e.Change.Source]; is {
			is, err = snapshot.admits(ctx, w.view, itemOf(e).Fields)
		}
		if w.members[e.Change.Source] = true; !is {
			delete(w.members, e.Change.Source)
		}
	}
	switch {
	case is && was:
		return Updated, err
	case is:
		return Inserted, err
	case was:
		return Removed, err
	default:
		return "", err
	}
}

// Close ends the watch.
func (w *Watcher) Close(ctx context.Context) error { return w.changes.Close(ctx) }
