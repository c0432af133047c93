package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const (
	maxIndexes = 8
	// An index makes way for a new one after this many searches without it.
	// Until then a table at its cap filters, so that it cannot thrash.
	idleSearches = 1000
	// Searches that pass over fewer than minWaste records are not worth noting,
	// and a table notes up to maxWasteful different ones.
	minWaste    = 32
	maxWasteful = 256
)

// A plan says where to look for a template's ready matches.
type plan struct {
	index  *index
	hashes []uint64 // valid until the next plan
	// exact is set if all that the index has under hashes matches.
	exact bool
}

// size counts the records that the plan leads to.
func (p plan) size() (n int) {
	for _, hash := range p.hashes {
		n += p.index.plain.size(hash, hash) + p.index.keyed.size(hash, hash)
	}
	return n
}

// planFor picks an index on as many of t's equality fields as it can, and
// makes one if there is room.
func (s *Store) planFor(t *space.Template, table *table) plan {
	s.scratch.fields = indexable(s.scratch.fields[:0], t.Where)
	fields := s.scratch.fields
	table.searches++
	var best *index
	for _, ix := range table.indexes {
		if !ix.ordered && subset(ix.fields, fields) && subset(ix.filter.Where, t.Where) && (best == nil || ix.narrower(best)) {
			best = ix
		}
	}
	if (best == nil || len(best.fields) < len(fields)) && table.roomForIndex(best) {
		best = s.buildIndex(table, index{fields: fields})
	} else if best == nil {
		best = s.buildIndex(table, index{}) // one over the cap, and usable by all
	}
	best.lastUsed = table.searches
	s.scratch.hashes = s.hasher.probes(s.scratch.hashes, best.fields, t.Where)
	exact := table.queue == nil || t.Type == ""
	for i := range t.Where {
		exact = exact && (looksUp(best.fields, t.Where, i) || slices.Contains(best.filter.Where, t.Where[i]))
	}
	return plan{best, s.scratch.hashes, exact}
}

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(whole, item) })
}

func (ix *index) narrower(other *index) bool {
	return cmp.Or(cmp.Compare(len(ix.fields), len(other.fields)), cmp.Compare(len(ix.filter.Where), len(other.filter.Where))) > 0
}

// looksUp reports whether an index on fields answers condition i.
func looksUp(fields []string, where []space.Cond, i int) bool {
	return slices.Contains(fields, where[i].Field) && lookupCond(where, where[i].Field) == &where[i]
}

// roomForIndex reports whether t may have another index. At the cap it drops
// the idle ones, except for keep.
func (t *table) roomForIndex(keep *index) bool {
	if len(t.indexes) >= maxIndexes {
		t.indexes = slices.DeleteFunc(t.indexes, func(ix *index) bool { return ix != keep && t.searches-ix.lastUsed > idleSearches })
	}
	return len(t.indexes) < maxIndexes
}

// noteWaste accounts for the records that a search with t passed over. Once its
// repeats have cost more than an index would, its range conditions get one that
// holds only their matches. So a worker that takes total>100 does not walk over
// the same small orders at every take.
func (s *Store) noteWaste(t *space.Template, table *table, passed int64) {
	if passed < minWaste {
		return
	}
	fields := indexable(nil, t.Where)
	var filter []space.Cond
	var signature uint64
	for i, c := range t.Where {
		if !looksUp(fields, t.Where, i) && !hasLongList(&c) { // which each write would walk
			filter = append(filter, c)
			signature = s.hasher.value(signature+s.hasher.text(c.Field)+uint64(c.Op), c.Value)
		}
	}
	built := slices.ContainsFunc(table.indexes, func(ix *index) bool {
		return !ix.ordered && slices.Equal(ix.fields, fields) && slices.Equal(ix.filter.Where, filter)
	})
	if !built && table.wasted(signature, passed, 1) {
		s.buildIndex(table, index{fields: fields, filter: space.Template{Where: filter}})
	}
	s.noteRangeWaste(t, table, passed)
}

// wasted adds to what a kind of search has passed over. It reports whether that
// has come to more than some scans of t, and there is room for an index.
func (t *table) wasted(kind uint64, passed, scans int64) bool {
	if len(t.waste) >= maxWasteful || t.waste == nil {
		t.waste = map[uint64]int64{}
	}
	if t.waste[kind] += passed; t.waste[kind] <= scans*t.count(space.Ready) || !t.roomForIndex(nil) {
		return false
	}
	delete(t.waste, kind)
	return true
}

// buildIndex adds an index with the fields, filter and order of like, whose
// memory it does not keep.
func (s *Store) buildIndex(t *table, like index) *index {
	ix := &index{
		ordered: like.ordered, lastUsed: t.searches, plain: newPostings(), keyed: newPostings(), heads: newPostings(),
		lanes: btree.NewBTreeGOptions(lanePosting.less, btree.Options{NoLocks: true}),
	}
	ix.filter.Where = detached(like.filter.Where, (*wire.Coder).Conds)
	for _, f := range like.fields {
		ix.fields = append(ix.fields, strings.Clone(f))
	}
	plain := make([]posting, 0, t.count(space.Ready))
	for position := range t.all.items(activeGroup, 0) {
		switch r := s.record(space.Position(position).ID()); {
		case r.status != space.Ready || !ix.filter.Accepts(r.fields):
		case r.key == "":
			plain = append(plain, posting{ix.group(s.hasher, r), position})
		default:
			ix.add(ix.group(s.hasher, r), r)
		}
	}
	slices.SortFunc(plain, func(a, b posting) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.item, b.item)) })
	for _, at := range plain {
		ix.plain.add(at)
	}
	t.indexes = append(t.indexes, ix)
	return ix
}
