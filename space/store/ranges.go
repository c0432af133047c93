package store

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A sort key starts with a kind. The rest of its bits order that kind's values.
const (
	kindBits = 4
	rankMask = math.MaxUint64 >> kindBits
)

// sortKey places a value in an ordered index. Values compare only if their keys
// have one kind, and the lesser never has the greater key; values that differ
// may share one.
func sortKey(v space.Value) uint64 {
	kind, rank := v.Kind(), uint64(0)
	switch kind {
	case space.KindString, space.KindBytes:
		var prefix [8]byte
		copy(prefix[:], v.Text())
		rank = binary.BigEndian.Uint64(prefix[:])
	case space.KindTime:
		rank = rankOf(float64(v.Time().Unix()) + float64(v.Time().Nanosecond())/1e9)
	case space.KindInt, space.KindFloat:
		if kind, rank = space.KindFloat, rankOf(v.Float()); math.IsNaN(v.Float()) {
			return sortKey(space.Value{}) // with which nothing compares either
		}
	default:
	}
	return uint64(kind)<<(64-kindBits) | rank>>kindBits
}

func rankOf(number float64) uint64 {
	if number < 0 {
		return ^math.Float64bits(number)
	}
	return math.Float64bits(number) | 1<<63
}

func isRange(c space.Cond) bool { return c.Op >= space.OpLt && c.Op <= space.OpGe }

// keyRange returns the sort keys between which a field's matches lie.
func keyRange(where []space.Cond, field string) (low, high uint64, bounded bool) {
	high = math.MaxUint64
	for _, c := range where {
		if c.Field != field || !isRange(c) {
			continue
		}
		key := sortKey(c.Value)
		if bounded = true; c.Op >= space.OpGt {
			low, high = max(low, key), min(high, key|rankMask)
		} else {
			low, high = max(low, key&^rankMask), min(high, key)
		}
	}
	return low, high, bounded
}

// collectRange adds all ready matches from an ordered index, if it has so few
// of them that a walk in match order would take longer to meet q.limit.
func (s *Store) collectRange(q *query, t *space.Template, table *table, p plan) (done bool) {
	for _, ix := range table.indexes {
		if !ix.ordered || p.exact {
			continue
		}
		low, high, bounded := keyRange(t.Where, ix.fields[0])
		if !bounded {
			continue
		}
		inRange := float64(ix.plain.size(low, high))
		if walk := float64(q.limit) * float64(ix.plain.len()) / inRange; inRange > min(walk, float64(p.size())) {
			continue
		}
		ix.lastUsed = table.searches
		visit := func(low, high uint64) {
			for position := range ix.plain.between(low, high) {
				s.consider(q, t, s.record(space.Position(position).ID()))
			}
		}
		elsewhere := func(c space.Cond) bool { return c.Field != ix.fields[0] || !isRange(c) }
		if q.total == nil || low >= high || table.queue != nil || slices.ContainsFunc(t.Where, elsewhere) {
			visit(low, high)
			return true
		}
		// All that lies strictly between the bounds matches, so a count skips it.
		*q.total += int64(ix.plain.size(low+1, high-1))
		visit(low, low)
		visit(high, high)
		return true
	}
	return false
}

// noteRangeWaste is noteWaste for searches whose bounds differ each time. They
// earn an ordered index, later than a search that repeats earns a filtered one.
func (s *Store) noteRangeWaste(t *space.Template, table *table, passed int64) {
	for _, c := range t.Where {
		if !isRange(c) || slices.ContainsFunc(table.indexes, func(ix *index) bool { return ix.ordered && ix.fields[0] == c.Field }) {
			continue
		}
		if table.wasted(s.hasher.text(c.Field), passed, 3) {
			s.buildIndex(table, index{fields: []string{c.Field}, ordered: true})
		}
		return
	}
}
