package store

import (
	"iter"
	"math"
	"sort"

	"github.com/tidwall/btree"
)

// A posting files an item, such as a position, under a group, such as a hash.
// It holds no pointer, so the garbage collector skips the trees.
type posting struct{ group, item uint64 }

func (a posting) less(b posting) bool {
	return a.group < b.group || a.group == b.group && a.item < b.item
}

// postings are an ordered set. Runs of neighbours are added and removed
// without a search, by remembering where the last one was.
type postings struct {
	tree           *btree.BTreeG[posting]
	added, removed btree.PathHint
}

func newPostings() *postings {
	return &postings{tree: btree.NewBTreeGOptions(posting.less, btree.Options{NoLocks: true})}
}

func (p *postings) len() int { return p.tree.Len() }

func (p *postings) first() (posting, bool) { return p.tree.Min() }

func (p *postings) add(at posting) { p.tree.SetHint(at, &p.added) }

func (p *postings) remove(at posting) (found bool) {
	_, found = p.tree.DeleteHint(at, &p.removed)
	return found
}

// move replaces one posting with another. The zero posting stands for none.
func (p *postings) move(from, to posting) {
	if from == to {
		return
	}
	if from != (posting{}) {
		p.remove(from)
	}
	if to != (posting{}) {
		p.add(to)
	}
}

// items iterates over a group's items above after, in order.
func (p *postings) items(group, after uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if after < math.MaxUint64 {
			p.tree.Ascend(posting{group, after + 1}, func(at posting) bool { return at.group == group && yield(at.item) })
		}
	}
}

// next returns a group's first item above after, or 0.
func (p *postings) next(group, after uint64) uint64 {
	for item := range p.items(group, after) {
		return item
	}
	return 0
}

// between iterates over the items of the groups from low to high.
func (p *postings) between(low, high uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		p.tree.Ascend(posting{group: low}, func(at posting) bool { return at.group <= high && yield(at.item) })
	}
}

// size counts the items of the groups from low to high without visiting them.
func (p *postings) size(low, high uint64) int {
	rank := func(from func(uint64) bool) int {
		return sort.Search(p.len(), func(i int) bool {
			at, _ := p.tree.GetAt(i)
			return from(at.group)
		})
	}
	return max(0, rank(func(g uint64) bool { return g > high })-rank(func(g uint64) bool { return g >= low }))
}
