package store

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// sortKey places a value in an ordered index. Of two values that compare, the
// lesser never has the greater key; values that differ may share one.
func sortKey(v space.Value) uint64 {
	number := v.Float()
	switch v.Kind() {
	case space.KindString, space.KindBytes:
		var prefix [8]byte
		copy(prefix[:], v.Text())
		return binary.BigEndian.Uint64(prefix[:])
	case space.KindTime:
		number = float64(v.Time().Unix()) + float64(v.Time().Nanosecond())/1e9
	default:
	}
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
		} else if bounded = true; c.Op >= space.OpGt {
			low = max(low, sortKey(c.Value))
		} else {
			high = min(high, sortKey(c.Value))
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
		for position := range ix.plain.between(low, high) {
			s.consider(q, t, s.record(space.Position(position).ID()))
		}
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
