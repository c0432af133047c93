package cep

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// What the parts of the state count for, in bytes, besides their values.
const (
	valueSize   = 32
	itemSize    = 112
	keySize     = 96
	runSize     = 512
	attemptSize = 320
)

func rowSize(row plan.Row) int64 {
	size := valueSize * len(row)
	for _, v := range row {
		if v.Kind() >= space.KindList {
			size += len(v.AppendEncoded(nil))
		}
		size += len(v.Text())
	}
	return int64(size)
}

// appendKey appends bytes that are the same for equal values.
func appendKey(key []byte, v space.Value) []byte {
	if v.Kind() == space.KindString {
		return append(binary.AppendUvarint(append(key, 's'), uint64(len(v.Text()))), v.Text()...)
	} else if whole, exact := v.ExactInt(); exact {
		return binary.AppendVarint(append(key, 'i'), whole)
	} else if math.IsNaN(v.Float()) {
		return append(key, 'n')
	}
	return v.AppendEncoded(append(key, 'v'))
}

// keyOf returns the key of the expressions' values, in scratch space.
func (e *Engine) keyOf(exprs []plan.Expr) []byte {
	// An expression may itself look up a table, so the key is built afterwards.
	values := make(plan.Row, 0, 4)
	for _, expr := range exprs {
		values = append(values, expr(&e.frame))
	}
	return e.keyOfRow(values)
}

func (e *Engine) keyOfRow(row plan.Row) []byte {
	e.key = e.key[:0]
	for _, v := range row {
		e.key = appendKey(e.key, v)
	}
	return e.key
}

func (e *Engine) keyOfColumns(row plan.Row, columns []int) []byte {
	e.key = e.key[:0]
	for _, column := range columns {
		e.key = appendKey(e.key, row[column])
	}
	return e.key
}

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}

// drop deletes a key, and with the last one the map, which would never shrink.
func drop[K comparable, V any](m *map[K]V, key K) {
	if delete(*m, key); len(*m) == 0 {
		*m = nil
	}
}

// A chain is a list whose links live in its members. Its zero value is empty.
type chain[T any] struct {
	head, tail *link[T]
	index      *index[T] // that holds it under key, if any
	key        string
}

type link[T any] struct {
	member     T
	prev, next *link[T]
	chain      *chain[T]
}

func (c *chain[T]) append(l *link[T], member T) {
	if *l = (link[T]{member: member, prev: c.tail, chain: c}); c.tail == nil {
		c.head = l
	} else {
		c.tail.next = l
	}
	c.tail = l
}

// remove takes the link out of its chain, if it is in one.
func (l *link[T]) remove() {
	c := l.chain
	if c == nil {
		return
	}
	if l.prev == nil {
		c.head = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		c.tail = l.prev
	} else {
		l.next.prev = l.prev
	}
	if *l = (link[T]{}); c.head == nil && c.index != nil {
		drop(&c.index.keyed, c.key)
	}
}

// all iterates over a chain, which may be nil. The member at hand may be removed.
func (c *chain[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		if c == nil {
			return
		}
		for l := c.head; l != nil; {
			member := l.member
			if l = l.next; !yield(member) {
				return
			}
		}
	}
}

// An index holds a chain for each key. Its zero value is empty.
type index[T any] struct {
	plain chain[T] // that of the empty key
	keyed map[string]*chain[T]
}

func (x *index[T]) find(key []byte) *chain[T] {
	if len(key) == 0 {
		return &x.plain
	}
	return x.keyed[string(key)]
}

func (x *index[T]) add(key []byte, l *link[T], member T) {
	c := x.find(key)
	if c == nil {
		c = &chain[T]{index: x, key: string(key)}
		put(&x.keyed, c.key, c)
	}
	c.append(l, member)
}
