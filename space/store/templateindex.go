package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A listener is a waiter or a subscription.
type listener interface {
	// handle orders listeners by age.
	handle() uint64
}

// A templateIndex is an index the other way round: from a record to the
// listeners whose templates may match it. The zero value is empty.
type templateIndex[L listener] struct {
	scopes map[scope][]*shape[L]
}

// A scope is a queue, or else a type; the zero scope is every user's type.
type scope struct{ queue, typeName string }

// A shape files the templates that look up the same things.
type shape[L listener] struct {
	by      lookup
	fields  []string
	buckets map[uint64][]L // oldest first
}

type lookup uint8

const (
	byFields lookup = iota
	byID
	byUnique
)

func compareHandle[L listener](l L, handle uint64) int { return cmp.Compare(l.handle(), handle) }

// withListener adds l to a bucket.
func withListener[L listener](bucket []L, l L) []L {
	if i, found := slices.BinarySearchFunc(bucket, l.handle(), compareHandle); !found {
		return slices.Insert(bucket, i, l)
	}
	return bucket
}

// withoutListener removes l from a bucket. The oldest, who is served first,
// leaves without moving the others.
func withoutListener[L listener](bucket []L, l L) []L {
	switch i, found := slices.BinarySearchFunc(bucket, l.handle(), compareHandle); {
	case !found:
		return bucket
	case i == 0:
		clear(bucket[:1])
		return bucket[1:]
	default:
		return slices.Delete(bucket, i, i+1)
	}
}

func (x *templateIndex[L]) empty() bool { return len(x.scopes) == 0 }

// edit changes each bucket that l's templates belong in, and drops what is empty.
func (x *templateIndex[L]) edit(h hasher, l L, templates []space.Template, change func([]L, L) []L) {
	if x.scopes == nil {
		x.scopes = map[scope][]*shape[L]{}
	}
	for _, t := range templates {
		at := scope{queue: t.Queue}
		if t.Queue == "" {
			at.typeName = t.Type
		}
		by, fields, hashes := filing(h, &t)
		shapes := x.scopes[at]
		i := slices.IndexFunc(shapes, func(s *shape[L]) bool { return s.by == by && slices.Equal(s.fields, fields) })
		if i < 0 {
			i, shapes = len(shapes), append(shapes, &shape[L]{by, fields, map[uint64][]L{}})
		}
		buckets := shapes[i].buckets
		for _, hash := range hashes {
			if buckets[hash] = change(buckets[hash], l); len(buckets[hash]) == 0 {
				delete(buckets, hash)
			}
		}
		if len(buckets) == 0 {
			shapes = slices.Delete(shapes, i, i+1)
		}
		if x.scopes[at] = shapes; len(shapes) == 0 {
			delete(x.scopes, at)
		}
	}
}

func filing(h hasher, t *space.Template) (by lookup, fields []string, hashes []uint64) {
	switch {
	case t.ID != 0:
		return byID, nil, []uint64{uint64(t.ID)}
	case t.Unique != "":
		return byUnique, nil, []uint64{h.text(t.Unique)}
	default:
		fields = indexable(nil, t.Where)
		return byFields, fields, h.probes(nil, fields, t.Where)
	}
}

// shapes iterates over the shapes of the templates that search t.
func (x *templateIndex[L]) shapes(s *Store, t *table) iter.Seq[*shape[L]] {
	return func(yield func(*shape[L]) bool) {
		each := func(at scope) bool {
			for _, shape := range x.scopes[at] {
				if !yield(shape) {
					return false
				}
			}
			return true
		}
		if x.empty() {
			return
		} else if t.queue != nil {
			each(scope{queue: t.name})
			return
		}
		for _, name := range s.resolve(t).lineage {
			if !each(scope{typeName: name}) {
				return
			}
		}
		if !t.platform {
			each(scope{})
		}
	}
}

// covers reports whether any listener searches t.
func (x *templateIndex[L]) covers(s *Store, t *table) bool {
	for range x.shapes(s, t) {
		return true
	}
	return false
}

// bucket returns the listeners of this shape that r may match.
func (sh *shape[L]) bucket(h hasher, r *record) []L {
	switch sh.by {
	case byID:
		return sh.buckets[uint64(r.id)]
	case byUnique:
		return sh.buckets[h.text(r.unique)]
	default:
		return sh.buckets[h.record(sh.fields, r.fields)]
	}
}

// appendCandidates appends the listeners that r may match, in any order.
func (x *templateIndex[L]) appendCandidates(s *Store, listeners []L, r *record) []L {
	for shape := range x.shapes(s, r.home()) {
		listeners = append(listeners, shape.bucket(s.hasher, r)...)
	}
	return listeners
}

// appendAll appends the listeners that search t, in any order.
func (x *templateIndex[L]) appendAll(s *Store, listeners []L, t *table) []L {
	for shape := range x.shapes(s, t) {
		for _, bucket := range shape.buckets {
			listeners = append(listeners, bucket...)
		}
	}
	return listeners
}

// oldestFirst sorts listeners and drops repeats.
func oldestFirst[L listener](listeners []L) []L {
	slices.SortFunc(listeners, func(a, b L) int { return cmp.Compare(a.handle(), b.handle()) })
	return slices.CompactFunc(listeners, func(a, b L) bool { return a.handle() == b.handle() })
}

// matchesAny reports whether r, whatever its status, matches one of templates.
func (s *Store) matchesAny(templates []space.Template, r *record) bool {
	for i := range templates {
		t := &templates[i]
		inScope := r.queue != nil && t.Queue == r.queue.Name || r.queue == nil && t.Queue == "" && s.covers(t.Type, r.typ)
		if inScope && s.accepts(t, r) {
			return true
		}
	}
	return false
}
