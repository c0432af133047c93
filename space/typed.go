package space

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"reflect"
)

// Typed is implemented by a Go type that is stored under another name than
// its own. The method must work on the zero value.
type Typed interface{ EntryType() string }

// TypeOf returns the entry type under which values of T are stored.
func TypeOf[T any]() string {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[Typed]()) {
		return t.Name()
	}
	typed, _ := reflect.TypeAssert[Typed](reflect.New(t))
	return typed.EntryType()
}

// An Item is an entry together with its fields as a T.
type Item[T any] struct {
	Value T
	Entry
}

// Items decodes entries. If one does not fit T, the error names it, and all
// are still returned with what could be decoded, so that a take loses nothing.
func Items[T any](entries []Entry) (items []Item[T], err error) {
	items = make([]Item[T], len(entries))
	for i, e := range entries {
		items[i].Entry = e
		if misfit := e.Fields.Decode(&items[i].Value); misfit != nil && err == nil {
			err = fmt.Errorf("%s %s: %w", e.Type, e.ID, misfit)
		}
	}
	return items, err
}

// NewWrite returns the operation that writes v, for use in a Command.
func NewWrite[T any](v T, options ...WriteOption) (WriteOp, error) {
	fields, err := Marshal(v)
	op := WriteOp{Type: TypeOf[T](), Fields: fields}
	for _, option := range options {
		option(&op)
	}
	return op, err
}

// Put returns the operation that writes v under a unique value, replacing the
// entry that holds it.
func Put[T any](unique string, v T) (WriteOp, error) {
	op, err := NewWrite(v)
	op.Unique, op.Replace = unique, true
	return op, err
}

// Write stores v and returns its id.
func Write[T any](ctx context.Context, s Space, v T, options ...WriteOption) (ID, error) {
	ids, err := WriteMany(ctx, s, []T{v}, options...)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// WriteMany stores all of values, or none, and returns their ids in order.
func WriteMany[T any](ctx context.Context, s Space, values []T, options ...WriteOption) ([]ID, error) {
	writes := make([]WriteOp, len(values))
	for i, v := range values {
		var err error
		if writes[i], err = NewWrite(v, options...); err != nil {
			return nil, err
		}
	}
	return WriteBatch(ctx, s, writes)
}

// Read returns the first match and leaves it in the space. If there is none,
// the error is ErrNotFound.
func Read[T any](ctx context.Context, s Space, options ...Option) (Item[T], error) {
	return first(ReadMany[T](ctx, s, 1, options...))
}

// Take removes the first match and returns it. If there is none, the error is
// ErrNotFound.
func Take[T any](ctx context.Context, s Space, options ...Option) (Item[T], error) {
	return first(TakeMany[T](ctx, s, 1, options...))
}

// ClaimOne claims the first match, which returns to the space unless it is
// settled in time. If there is none, the error is ErrNotFound.
func ClaimOne[T any](ctx context.Context, s Space, options ...Option) (Item[T], error) {
	return first(ClaimMany[T](ctx, s, 1, options...))
}

// ReadMany returns up to limit matches. It does not wait for more than one.
func ReadMany[T any](ctx context.Context, s Space, limit int, options ...Option) ([]Item[T], error) {
	return find[T](ctx, s, limit, options, func(q *query) Op { return ReadOp{Search: q.search(limit)} })
}

// TakeMany removes up to limit matches. It does not wait for more than one.
func TakeMany[T any](ctx context.Context, s Space, limit int, options ...Option) ([]Item[T], error) {
	return find[T](ctx, s, limit, options, func(q *query) Op { return TakeOp{Search: q.search(limit)} })
}

// ClaimMany claims up to limit matches. It does not wait for more than one.
func ClaimMany[T any](ctx context.Context, s Space, limit int, options ...Option) ([]Item[T], error) {
	return find[T](ctx, s, limit, options, func(q *query) Op { return ClaimOp{Search: q.search(limit), Lease: q.lease} })
}

func find[T any](ctx context.Context, s Space, limit int, options []Option, op func(*query) Op) ([]Item[T], error) {
	q, err := newQuery[T](options)
	if err != nil {
		return nil, err
	} else if limit < 1 {
		return nil, ErrInvalid.Errorf("a search must ask for at least one entry, not %d", limit)
	}
	reply, err := s.Do(ctx, Command{Ops: []Op{op(&q)}, Wait: q.wait})
	if err != nil {
		return nil, err
	}
	return Items[T](reply.Last().Entries)
}

func first[T any](items []Item[T], err error) (Item[T], error) {
	if len(items) == 0 {
		return Item[T]{}, cmp.Or(err, error(ErrNotFound.Errorf("no %s matches", TypeOf[T]())))
	}
	return items[0], err
}

// Count returns the number of ready matches.
func Count[T any](ctx context.Context, s Space, options ...Option) (int64, error) {
	q, err := newQuery[T](options)
	if err != nil {
		return 0, err
	}
	reply, err := Do(ctx, s, CountOp{Templates: []Template{q.template}})
	if err != nil {
		return 0, err
	}
	return reply.Last().Count, nil
}

// ReadAll returns every ready match, as Scan finds them.
func ReadAll[T any](ctx context.Context, s Space, options ...Option) ([]Item[T], error) {
	q, err := newQuery[T](options)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for e, err := range Scan(ctx, s, ReadOp{Search: q.search(0)}) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return Items[T](entries)
}

const scanPage = 2048

// Scan iterates over all that read matches, a page at a time; read.Max is the
// size of a page. It is not a snapshot: an entry that stays throughout appears
// once, and one that comes or goes meanwhile at most once.
func Scan(ctx context.Context, s Space, read ReadOp) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		page := read
		page.Max = cmp.Or(page.Max, scanPage)
		for {
			reply, err := Do(ctx, s, page)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range reply.Last().Entries {
				if page.After = e.Position(); !yield(e, nil) {
					return
				}
			}
			if !reply.Last().More {
				return
			}
		}
	}
}
