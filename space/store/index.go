package store

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/space"
)

// A posting files an item, such as a position, under a group, such as a hash.
// It holds no pointer, so the garbage collector skips the trees.
type posting struct{ group, item uint64 }

func (a posting) less(b posting) bool {
	return a.group < b.group || a.group == b.group && a.item < b.item
}

type postings struct{ *btree.BTreeG[posting] }

func newPostings() *postings {
	return &postings{btree.NewBTreeGOptions(posting.less, btree.Options{NoLocks: true})}
}

// items iterates over a group's items above after, in order.
func (p *postings) items(group, after uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if after < math.MaxUint64 {
			p.Ascend(posting{group, after + 1}, func(at posting) bool { return at.group == group && yield(at.item) })
		}
	}
}

// size counts a group's items without visiting them.
func (p *postings) size(group uint64) int {
	rank := func(from func(uint64) bool) int {
		return sort.Search(p.Len(), func(i int) bool {
			at, _ := p.GetAt(i)
			return from(at.group)
		})
	}
	return rank(func(g uint64) bool { return g > group }) - rank(func(g uint64) bool { return g >= group })
}

// An index files a table's ready records by the hash of some fields. Searches
// check every record that it yields, so it changes cost, never results.
//
// The records of one hash and one key form a lane, oldest first. Takers look
// only at the heads of lanes, and set aside those whose key is held, so a long
// line behind a held key costs nothing.
type index struct {
	fields   []string // sorted; none for the index that just keeps match order
	lastUsed uint64
	plain    *postings // positions of the records without a key
	keyed    *postings // positions of those with one
	heads    *postings // positions of the heads of lanes, unless set aside
	lanes    *btree.BTreeG[lanePosting]
}

type lanePosting struct {
	hash     uint64
	key      string
	position space.Position
}

func (a lanePosting) less(b lanePosting) bool {
	return cmp.Or(cmp.Compare(a.hash, b.hash), strings.Compare(a.key, b.key), cmp.Compare(a.position.ID(), b.position.ID())) < 0
}

func (ix *index) add(hash uint64, r *record) {
	at := posting{hash, uint64(r.position())}
	if r.key == "" {
		ix.plain.Set(at)
		return
	}
	ix.keyed.Set(at)
	head, ok := ix.head(hash, r.key)
	ix.lanes.Set(lanePosting{hash, r.key, r.position()})
	if !ok || r.id < head.ID() {
		ix.heads.Delete(posting{hash, uint64(head)})
		ix.heads.Set(at)
	}
}

func (ix *index) remove(hash uint64, r *record) {
	at := posting{hash, uint64(r.position())}
	if r.key == "" {
		ix.plain.Delete(at)
		return
	}
	ix.keyed.Delete(at)
	ix.lanes.Delete(lanePosting{hash, r.key, r.position()})
	if _, wasShown := ix.heads.Delete(at); wasShown {
		ix.showHead(hash, r.key)
	}
}

func (ix *index) lane(hash uint64, key string) iter.Seq[space.Position] {
	return func(yield func(space.Position) bool) {
		ix.lanes.Ascend(lanePosting{hash: hash, key: key}, func(at lanePosting) bool {
			return at.hash == hash && at.key == key && yield(at.position)
		})
	}
}

func (ix *index) head(hash uint64, key string) (space.Position, bool) {
	for position := range ix.lane(hash, key) {
		return position, true
	}
	return 0, false
}

func (ix *index) showHead(hash uint64, key string) {
	if head, ok := ix.head(hash, key); ok {
		ix.heads.Set(posting{hash, uint64(head)})
	}
}

const (
	maxIndexes = 8
	// An index makes way for a new one after this many searches without it.
	// Until then a table at its cap filters, so that it cannot thrash.
	idleSearches = 1000
)

// indexFor returns an index on fields, or else on as many of them as it can.
func (s *Store) indexFor(t *table, fields []string) *index {
	t.uses++
	var best *index
	for _, ix := range t.indexes {
		usable := !slices.ContainsFunc(ix.fields, func(f string) bool { return !slices.Contains(fields, f) })
		if usable && (best == nil || len(ix.fields) > len(best.fields)) {
			best = ix
		}
	}
	if best == nil || len(best.fields) < len(fields) {
		t.indexes = slices.DeleteFunc(t.indexes, func(ix *index) bool {
			return len(t.indexes) >= maxIndexes && ix != best && t.uses-ix.lastUsed > idleSearches
		})
		if len(t.indexes) < maxIndexes {
			best = s.buildIndex(t, fields)
		} else if best == nil {
			best = s.buildIndex(t, nil)
		}
	}
	best.lastUsed = t.uses
	return best
}

func (s *Store) buildIndex(t *table, fields []string) *index {
	ix := &index{
		plain: newPostings(), keyed: newPostings(), heads: newPostings(),
		lanes: btree.NewBTreeGOptions(lanePosting.less, btree.Options{NoLocks: true}),
	}
	for _, f := range fields {
		ix.fields = append(ix.fields, strings.Clone(f))
	}
	plain := make([]posting, 0, t.count(space.Ready))
	for position := range t.all.items(livingGroup, 0) {
		switch r := s.record(space.Position(position).ID()); {
		case r.status != space.Ready:
		case r.key == "":
			plain = append(plain, posting{s.hasher.record(ix.fields, r.fields), position})
		default:
			ix.add(s.hasher.record(ix.fields, r.fields), r)
		}
	}
	slices.SortFunc(plain, func(a, b posting) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.item, b.item)) })
	for _, at := range plain {
		ix.plain.Load(at)
	}
	t.indexes = append(t.indexes, ix)
	return ix
}
