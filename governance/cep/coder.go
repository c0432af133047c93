package cep

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// A coder saves or loads state. Each part describes itself once, for both
// directions, so the two cannot disagree. What it loads has passed a checksum.
type coder struct {
	loading bool
	data    []byte // written so far, or left to read
	scratch []byte
	numbers map[*item]int // of the shared items saved
	items   []*item       // those loaded
}

func (c *coder) take(n uint64) []byte {
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func codeInts[T ~int | ~int64 | ~uint64](c *coder, numbers ...*T) {
	for _, p := range numbers {
		if c.loading {
			n, size := binary.Varint(c.data)
			*p, c.data = T(n), c.data[size:]
		} else {
			c.data = binary.AppendVarint(c.data, int64(*p))
		}
	}
}

func (c *coder) flags(flags ...*bool) {
	bits := 0
	for i, p := range flags {
		if *p {
			bits |= 1 << i
		}
	}
	codeInts(c, &bits)
	for i, p := range flags {
		*p = bits&(1<<i) != 0
	}
}

func (c *coder) floats(floats ...*float64) {
	for _, p := range floats {
		bits := math.Float64bits(*p)
		codeInts(c, &bits)
		*p = math.Float64frombits(bits)
	}
}

func (c *coder) text(p *string) {
	n := uint64(len(*p))
	if codeInts(c, &n); c.loading {
		*p = string(c.take(n))
	} else {
		c.data = append(c.data, *p...)
	}
}

func (c *coder) value(p *space.Value) {
	if c.loading {
		var encoded string
		c.text(&encoded)
		*p, _ = space.DecodeValue(encoded) // it was a value when it was saved
		return
	}
	c.scratch = p.AppendEncoded(c.scratch[:0])
	c.data = append(binary.AppendVarint(c.data, int64(len(c.scratch))), c.scratch...)
}

func (c *coder) row(p *plan.Row) { codeSlice(c, p, c.value) }

// shared codes a pointer to an item, and the first time also its contents.
func (c *coder) shared(p **item, contents func()) {
	number := c.numbers[*p]
	if codeInts(c, &number); number > 0 {
		if c.loading {
			*p = c.items[number-1]
		}
		return
	}
	if c.loading {
		*p = new(item)
		c.items = append(c.items, *p)
	} else {
		put(&c.numbers, *p, len(c.numbers)+1)
	}
	contents()
}

func codeSlice[T any](c *coder, p *[]T, element func(*T)) {
	n := len(*p)
	if codeInts(c, &n); c.loading && n > 0 {
		*p = make([]T, n)
	}
	for i := range n {
		element(&(*p)[i])
	}
}

func codeMap[V any](c *coder, m *map[string]V, element func(key string, v *V)) {
	keys := slices.Sorted(maps.Keys(*m))
	codeSlice(c, &keys, func(key *string) {
		c.text(key)
		v := (*m)[*key]
		if element(*key, &v); c.loading {
			put(m, *key, v)
		}
	})
}

// codeChain codes the members of a chain in order. When loading, member gets a
// zero value, and must add it to the chain.
func codeChain[T any](c *coder, members *chain[*T], member func(*T)) {
	list := slices.Collect(members.all())
	codeSlice(c, &list, func(p **T) {
		if c.loading {
			*p = new(T)
		}
		member(*p)
	})
}
