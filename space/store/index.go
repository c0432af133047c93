package store

import (
	"cmp"
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/space"
)

// An index files a table's ready records by the hash of some fields. Searches
// check every record that it yields, so it changes cost, never results.
//
// The records of one hash and one key form a lane, oldest first. Takers look
// only at the heads of lanes, and set aside those whose key is held, so a long
// line behind a held key costs nothing.
type index struct {
	fields []string       // sorted; none for the index that just keeps match order
	filter space.Template // if it has conditions, only their matches are filed
	// An ordered index files by the sortKey of its one field, and has no lanes.
	ordered  bool
	lastUsed uint64
	plain    *postings // positions of the records without a key
	keyed    *postings // positions of those with one
	heads    *postings // positions of the heads of lanes, unless set aside
	lanes    *btree.BTreeG[lanePosting]
}

// group returns what r is filed under.
func (ix *index) group(h hasher, r *record) uint64 {
	if ix.ordered {
		return sortKey(r.fields.Get(ix.fields[0]))
	}
	return h.record(ix.fields, r.fields)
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
	if r.key == "" || ix.ordered {
		ix.plain.add(at)
		return
	}
	ix.keyed.add(at)
	head, ok := ix.head(hash, r.key)
	ix.lanes.Set(lanePosting{hash, r.key, r.position()})
	if !ok || r.id < head.ID() {
		ix.heads.remove(posting{hash, uint64(head)})
		ix.heads.add(at)
	}
}

func (ix *index) remove(hash uint64, r *record) {
	at := posting{hash, uint64(r.position())}
	if r.key == "" || ix.ordered {
		ix.plain.remove(at)
		return
	}
	ix.keyed.remove(at)
	ix.lanes.Delete(lanePosting{hash, r.key, r.position()})
	if wasShown := ix.heads.remove(at); wasShown {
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
		ix.heads.add(posting{hash, uint64(head)})
	}
}
