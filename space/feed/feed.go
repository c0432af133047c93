// Package feed reads a space's changes for a consumer that may be cut off, such
// as an event stream or a pipe. Each change has a cursor. Resuming from one
// gives exactly the changes that followed it, or space.ErrGap.
package feed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// DefaultKeep is how long a feed can be resumed after its reader has left.
const DefaultKeep = 5 * time.Minute

const (
	page = 1024
	// rewindBytes of the changes already returned stay in the queue, since
	// they may still be in a socket's or a pipe's buffer when it breaks.
	rewindBytes = 8 << 20
	// changeBytes is about what the space charges for a change, besides fields.
	changeBytes = 256
)

// Options say what a feed carries.
type Options struct {
	Template space.Template
	// On selects the kinds of change. Zero is space.Arrivals.
	On space.ChangeKind
	// Existing starts a new feed with the entries that already match.
	Existing bool
	// Keep replaces DefaultKeep. It is at least a second.
	Keep time.Duration
	// Resume is a cursor of an earlier feed with the same options.
	Resume string
}

// A Change is an entry as it changed, and the cursor just after that.
type Change struct {
	space.Entry
	Cursor string
}

// MarshalJSON implements json.Marshaler: the printed entry, with its cursor.
func (c Change) MarshalJSON() ([]byte, error) {
	return c.Printed().With("cursor", space.String(c.Cursor)).MarshalJSON()
}

// A Feed is a subscription that ends some time after it was last read. It is
// not safe for concurrent use.
type Feed struct {
	space        space.Space
	subscription space.SubscribeOp
	at           cursor
	dropThrough  space.Position
	rewindable   []returnedPage
	rewindSize   int
}

type returnedPage struct {
	last space.Position
	size int
}

type cursor struct {
	feed     string
	position space.Position
	seq      uint64
}

func (c cursor) String() string { return fmt.Sprintf("%s-%x-%d", c.feed, c.position, c.seq) }

// Open starts a feed, or resumes one.
func Open(ctx context.Context, s space.Space, o Options) (*Feed, error) {
	at := cursor{feed: rand.Text()[:16]}
	if o.Resume != "" {
		if _, err := fmt.Sscanf(o.Resume, "%16s-%x-%d", &at.feed, &at.position, &at.seq); err != nil || at.String() != o.Resume {
			return nil, space.ErrInvalid.Errorf("%.60q is not the cursor of a watch", o.Resume)
		}
	}
	f := &Feed{space: s, at: at, dropThrough: at.position, subscription: space.SubscribeOp{
		Name: "watch/" + at.feed, Templates: []space.Template{o.Template}, On: o.On, Existing: o.Existing,
		Lease: max(cmp.Or(o.Keep, DefaultKeep), time.Second), Renew: o.Resume != "",
	}}
	if _, err := f.do(ctx, 0); err != nil {
		return nil, err
	}
	f.subscription.Renew = true
	return f, nil
}

// Cursor returns the cursor after all the changes returned so far.
func (f *Feed) Cursor() string { return f.at.String() }

// Next waits for changes, and returns at least one.
func (f *Feed) Next(ctx context.Context) ([]Change, error) {
	for {
		entries, err := f.do(ctx, f.subscription.Lease/3,
			space.TrimOp{Queue: f.subscription.Name, Through: f.dropThrough},
			space.ReadOp{Search: space.Find(space.Template{Queue: f.subscription.Name}, page), After: f.at.position})
		switch {
		case err != nil:
			return nil, err
		case len(entries) == 0:
		case entries[0].Change.Seq != f.at.seq+1:
			return nil, space.ErrGap.Errorf("the cursor is too old: changes that follow it have been dropped")
		default:
			return f.advance(entries), nil
		}
	}
}

// do renews the subscription, and then applies ops.
func (f *Feed) do(ctx context.Context, wait time.Duration, ops ...space.Op) ([]space.Entry, error) {
	reply, err := f.space.Do(ctx, space.Command{Ops: append([]space.Op{f.subscription}, ops...), Wait: wait})
	if errors.Is(err, space.ErrNotFound) {
		return nil, space.ErrGap.Errorf("the watch has ended, and may have missed changes: start a new one")
	} else if err != nil {
		return nil, err
	}
	return reply.Last().Entries, nil
}

func (f *Feed) advance(entries []space.Entry) []Change {
	changes, size := make([]Change, len(entries)), 0
	for i, e := range entries {
		f.at.position, f.at.seq = e.Position(), e.Change.Seq
		changes[i] = Change{e, f.at.String()}
		size += e.Fields.Size() + changeBytes
	}
	f.rewindable, f.rewindSize = append(f.rewindable, returnedPage{f.at.position, size}), f.rewindSize+size
	for f.rewindSize-f.rewindable[0].size >= rewindBytes {
		f.dropThrough, f.rewindSize, f.rewindable = f.rewindable[0].last, f.rewindSize-f.rewindable[0].size, f.rewindable[1:]
	}
	return changes
}
