package store

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A hasher gives equal values equal hashes. Its seeds decide only where things
// are filed. They are random so that nobody can choose values that collide, and
// there are two because a pair would otherwise hash as its 16 bytes of text do.
type hasher struct{ textSeed, seed maphash.Seed }

func newHasher() hasher { return hasher{maphash.MakeSeed(), maphash.MakeSeed()} }

func (h hasher) text(s string) uint64 { return maphash.String(h.textSeed, s) }

func (h hasher) pair(a, b uint64) uint64 { return maphash.Comparable(h.seed, [2]uint64{a, b}) }

// value extends the hash of some earlier values with v.
func (h hasher) value(earlier uint64, v space.Value) uint64 {
	kind, content := v.Kind(), uint64(0)
	if kind == space.KindString && earlier == 0 { // the usual index is on one string
		return h.text(v.Text())
	}
	if whole, ok := v.ExactInt(); ok {
		kind, content = space.KindInt, uint64(whole)
	}
	switch kind {
	case space.KindString, space.KindBytes:
		content = h.text(v.Text())
	case space.KindBool:
		content = maphash.Comparable(h.seed, v.Bool())
	case space.KindFloat:
		if !math.IsNaN(v.Float()) {
			content = math.Float64bits(v.Float())
		}
	case space.KindTime:
		content = h.pair(uint64(v.Time().Unix()), uint64(v.Time().Nanosecond()))
	case space.KindList:
		for item := range v.Items() {
			content = h.value(content, item)
		}
	case space.KindMap:
		for name, field := range v.Fields().All() {
			content += h.value(h.text(name), field)
		}
	case space.KindNull, space.KindInt:
	}
	return h.pair(earlier+uint64(kind), content)
}

// record hashes the values of the named fields.
func (h hasher) record(names []string, fields space.Fields) (hash uint64) {
	for _, name := range names {
		hash = h.value(hash, fields.Get(name))
	}
	return hash
}

const (
	maxIndexedFields = 4
	maxProbes        = 256
)

// indexable appends to names the sorted fields by which where can be looked up.
func indexable(names []string, where []space.Cond) []string {
	probes := 1
	for i := range where {
		n := alternatives(&where[i])
		if n > 0 && probes*n <= maxProbes && len(names) < maxIndexedFields && lookupCond(where, where[i].Field) == &where[i] {
			names, probes = append(names, where[i].Field), probes*n
		}
	}
	slices.Sort(names)
	return names
}

// alternatives returns how many values satisfy c, or 0 if it cannot list them.
func alternatives(c *space.Cond) int {
	switch c.Op {
	case space.OpEq:
		return 1
	case space.OpIn:
		return c.Value.Len()
	default:
		return 0
	}
}

func lookupCond(where []space.Cond, field string) *space.Cond {
	for i := range where {
		if where[i].Field == field && alternatives(&where[i]) > 0 {
			return &where[i]
		}
	}
	return nil
}

// probes returns, in buffer, each hash that record can give for names and for
// fields that satisfy where.
func (h hasher) probes(buffer []uint64, names []string, where []space.Cond) []uint64 {
	hashes := buffer[:0]
	hashes = append(hashes, 0)
	for _, name := range names {
		cond, known := lookupCond(where, name), len(hashes)
		for _, earlier := range hashes[:known] {
			if cond.Op == space.OpEq {
				hashes = append(hashes, h.value(earlier, cond.Value))
				continue
			}
			for item := range cond.Value.Items() {
				hashes = append(hashes, h.value(earlier, item))
			}
		}
		hashes = slices.Delete(hashes, 0, known)
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}
