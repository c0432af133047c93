package store

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// A condition's list of more values than this is worth hashing, once a
	// command has walked it walksBeforeHashing times.
	maxShortList       = 32
	walksBeforeHashing = 8
)

// A longList is what a command knows of the values of an OpIn or OpNotIn.
type longList struct {
	walks  int
	byHash map[uint64][]space.Value
}

func hasLongList(c *space.Cond) bool { return c.Op >= space.OpIn && c.Value.Len() > maxShortList }

// satisfies is Template.Accepts, at a cost over many records that is the sum of
// their number and a list's length, not the product.
func (s *Store) satisfies(where []space.Cond, fields space.Fields) bool {
	for i := range where {
		if c := &where[i]; hasLongList(c) {
			if !s.satisfiesList(c, fields) {
				return false
			}
		} else if !c.Holds(fields) {
			return false
		}
	}
	return true
}

func (s *Store) satisfiesList(c *space.Cond, fields space.Fields) bool {
	list := s.effects.lists[c]
	if list == nil {
		if list = new(longList); s.effects.lists == nil {
			s.effects.lists = map[*space.Cond]*longList{}
		}
		s.effects.lists[c] = list
	}
	if list.walks < walksBeforeHashing {
		list.walks++
		return c.Holds(fields)
	} else if list.byHash == nil {
		list.byHash = map[uint64][]space.Value{}
		for item := range c.Value.Items() {
			hash := s.hasher.value(0, item)
			list.byHash[hash] = append(list.byHash[hash], item)
		}
	}
	field := fields.Get(c.Field)
	return slices.ContainsFunc(list.byHash[s.hasher.value(0, field)], field.Equal) == (c.Op == space.OpIn)
}
