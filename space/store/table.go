package store

import (
	"maps"
	"math/bits"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// A table holds the records of one type, or of one subscription's queue.
type table struct {
	name     string
	platform bool
	queue    *subscription
	hasher   hasher

	all     *postings // every record by position, with the dead ones apart
	uniques *postings // the hash of a unique value, and an id
	indexes []*index  // of the ready records
	uses    uint64    // counts searches, to tell which index is idle
	keys    map[string]*heldKey

	counts [6]int64 // by status
	bytes  int64
	// keyedPriorities counts the ready records with a key and a priority.
	keyedPriorities int

	// What the catalog said of this type, when it had this generation.
	generation uint64
	lineage    []string // the type and its supertypes
	declared   *space.Type
}

// The groups of table.all.
const (
	livingGroup uint64 = iota
	deadGroup
)

// A heldKey is a key whose other entries must wait.
type heldKey struct {
	holders int
	// parked lists the lanes of this key that a search met and set aside.
	parked []parkedLane
}

type parkedLane struct {
	index *index
	hash  uint64
}

func (s *Store) newTable(name string) *table {
	return &table{name: strings.Clone(name), hasher: s.hasher, all: newPostings(), uniques: newPostings(), keys: map[string]*heldKey{}}
}

// table returns the table of a type, making it if need be.
func (s *Store) table(typeName string) *table {
	t := s.tables[typeName]
	if t == nil {
		t = s.newTable(typeName)
		t.platform = space.IsPlatformType(typeName)
		s.tables[t.name] = t
	}
	return t
}

// sweepTables drops empty tables whenever there are twice as many as there were.
// A queue's copies may outlive their type's table, of which they use only the
// name and the lineage.
func (s *Store) sweepTables() {
	if len(s.tables) > s.sweepAt {
		maps.DeleteFunc(s.tables, func(_ string, t *table) bool { return t.all.Len() == 0 })
		s.sweepAt = 2*len(s.tables) + 1024
	}
}

func (t *table) count(statuses space.Status) (n int64) {
	for i, count := range t.counts {
		if statuses&(1<<i) != 0 {
			n += count
		}
	}
	return n
}

func (t *table) swap(before, after *record) {
	if before == nil || after == nil || before.is(space.Dead) != after.is(space.Dead) {
		if before != nil {
			t.all.Delete(allPosting(before))
		}
		if after != nil {
			t.all.Load(allPosting(after))
		}
	}
	if after == nil && before.unique != "" {
		t.uniques.Delete(posting{t.hasher.text(before.unique), uint64(before.id)})
	} else if before == nil && after.unique != "" {
		t.uniques.Set(posting{t.hasher.text(after.unique), uint64(after.id)})
	}
	if before != nil {
		t.tally(before, -1)
	}
	if after != nil {
		t.tally(after, +1)
	}
}

func allPosting(r *record) posting {
	if r.status == space.Dead {
		return posting{deadGroup, uint64(r.position())}
	}
	return posting{livingGroup, uint64(r.position())}
}

// tally adds r to the counts and indexes, or with a sign of -1 removes it.
func (t *table) tally(r *record, sign int) {
	t.counts[bits.TrailingZeros8(uint8(r.status))] += int64(sign)
	t.bytes += int64(sign) * r.size()
	if r.holdsKey() {
		t.holdKey(r.key, sign)
	}
	if r.status != space.Ready {
		return
	}
	if r.key != "" && r.priority != 0 {
		t.keyedPriorities += sign
	}
	for _, ix := range t.indexes {
		if hash := t.hasher.record(ix.fields, r.fields); sign > 0 {
			ix.add(hash, r)
		} else {
			ix.remove(hash, r)
		}
	}
}

func (t *table) holdKey(key string, sign int) {
	held := t.keys[key]
	if held == nil {
		held = new(heldKey)
		t.keys[key] = held
	}
	if held.holders += sign; held.holders == 0 {
		delete(t.keys, key)
		for _, lane := range held.parked {
			lane.index.showHead(lane.hash, key)
		}
	}
}
