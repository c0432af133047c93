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

	all      *postings        // every record by position, in the groups below
	uniques  *postings        // the hash of a unique value, plus 1 if dead, and an id
	lines    *postings        // the hash of a key, and the id of a ready record
	indexes  []*index         // of the ready records
	searches uint64           // counts them, to tell which index is idle
	waste    map[uint64]int64 // records passed over, by the hash of a search's filter
	keys     map[string]*heldKey

	counts [6]int64 // by status
	bytes  int64
	// keyedPriorities counts the ready and uncommitted records with a key and a priority.
	keyedPriorities int
	// keyedUncommitted counts the uncommitted records with a key.
	keyedUncommitted int

	// What the catalog said of this type, when it had this generation.
	generation uint64
	lineage    []string // the type and its supertypes
	declared   *space.Type
}

// The groups of table.all.
const (
	activeGroup   uint64 = iota // ready or claimed, so that a claim moves nothing
	sleepingGroup               // delayed or backing off
	deadGroup
)

// uncommittedGroup is the group of table.all that holds a transaction's writes.
func uncommittedGroup(txn *hold) uint64 { return deadGroup + txn.id }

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
	return &table{name: strings.Clone(name), hasher: s.hasher, all: newPostings(), uniques: newPostings(), lines: newPostings(), keys: map[string]*heldKey{}}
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
		maps.DeleteFunc(s.tables, func(_ string, t *table) bool { return t.all.len() == 0 })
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
	t.all.move(allPosting(before), allPosting(after))
	t.uniques.move(t.uniquePosting(before), t.uniquePosting(after))
	t.lines.move(t.linePosting(before), t.linePosting(after))
	if before != nil {
		t.tally(before, -1)
	}
	if after != nil {
		t.tally(after, +1)
	}
}

func allPosting(r *record) posting {
	switch {
	case r == nil:
		return posting{}
	case r.is(space.Ready | space.Claimed):
		return posting{activeGroup, uint64(r.position())}
	case r.status == space.Dead:
		return posting{deadGroup, uint64(r.position())}
	case r.status == space.Uncommitted:
		return posting{uncommittedGroup(r.hold), uint64(r.position())}
	default:
		return posting{sleepingGroup, uint64(r.position())}
	}
}

func (t *table) uniquePosting(r *record) posting {
	if r == nil || r.unique == "" {
		return posting{}
	} else if r.status == space.Dead {
		return posting{t.hasher.text(r.unique) + 1, uint64(r.id)}
	}
	return posting{t.hasher.text(r.unique), uint64(r.id)}
}

func (t *table) linePosting(r *record) posting {
	if !r.is(space.Ready) || r.key == "" {
		return posting{}
	}
	return posting{t.hasher.text(r.key), uint64(r.id)}
}

// tally adds r to the counts and indexes, or with a sign of -1 removes it.
func (t *table) tally(r *record, sign int) {
	t.counts[bits.TrailingZeros8(uint8(r.status))] += int64(sign)
	t.bytes += int64(sign) * r.size()
	if r.holdsKey() {
		t.holdKey(r.key, sign)
	}
	if r.key != "" && r.priority != 0 && r.is(space.Ready|space.Uncommitted) {
		t.keyedPriorities += sign
	}
	if r.key != "" && r.status == space.Uncommitted {
		t.keyedUncommitted += sign
	}
	if r.status != space.Ready {
		return
	}
	for _, ix := range t.indexes {
		if !ix.filter.Accepts(r.fields) {
			continue
		}
		if hash := ix.group(t.hasher, r); sign > 0 {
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
