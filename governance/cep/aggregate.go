package cep

import (
	"math"

	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// An accumulator keeps an aggregate up to date as values come and go, in any
// order, without looking at the others.
type accumulator interface {
	// update adds a value if sign is 1, and takes it out if it is -1. It returns
	// by how many bytes that has grown the accumulator.
	update(v space.Value, sign int64) int64
	result() space.Value
	code(*coder)
}

func newAccumulator(a *plan.Aggregate) accumulator {
	switch {
	case a.Func == plan.DistinctCount:
		return &distinct{}
	case a.Func == plan.Min || a.Func == plan.Max:
		return &extreme{of: a}
	case a.Func == plan.Avg || a.Func == plan.StdDev || a.Func == plan.Sum && !a.Type.Integral():
		return &moments{of: a.Func}
	default:
		return &tally{of: a.Func}
	}
}

// A tally counts, and sums whole numbers or truths.
type tally struct {
	of     plan.AggregateFunc
	n, sum int64
}

func (t *tally) update(v space.Value, sign int64) int64 {
	if t.of == plan.Count {
		t.n += sign
	} else if !v.IsNull() {
		if t.n, t.sum = t.n+sign, t.sum+sign*v.Int(); v.Bool() {
			t.sum += sign
		}
	}
	return 0
}

func (t *tally) result() space.Value {
	switch {
	case t.of == plan.Count:
		return space.Int(t.n)
	case t.of == plan.All:
		return space.Bool(t.n > 0 && t.sum == t.n)
	case t.of == plan.Any:
		return space.Bool(t.sum > 0)
	case t.n == 0:
		return space.Value{}
	default:
		return space.Int(t.sum)
	}
}

func (t *tally) code(c *coder) { codeInts(c, &t.n, &t.sum) }

// A wide is a sum with twice a float's precision, so that a large value that
// has left a window does not take the small ones with it.
type wide struct{ high, low float64 }

func (w *wide) add(x float64) {
	sum, lost := twoSum(w.high, x)
	w.high, w.low = twoSum(sum, lost+w.low)
}

func (w *wide) addProduct(x, y float64) {
	product := float64(x * y) // the conversion forbids fusing
	w.add(product)
	w.add(math.FMA(x, y, -product))
}

// twoSum returns a+b, and what rounding it has lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	part := sum - a
	return sum, (a - (sum - part)) + (b - part)
}

// moments give sums, means and deviations. Values that would overflow a sum,
// and so spoil it for good, are kept apart.
type moments struct {
	of           plan.AggregateFunc
	n            int64
	sum, squares wide
	huge         wide  // scaled down by hugeScale
	nHuge        int64 // how many are in it
	above, below int64 // infinities; a NaN counts as both
}

const hugeScale = 0x1p400

func (m *moments) update(v space.Value, sign int64) int64 {
	if !v.IsNumber() {
		return 0
	}
	switch x := v.Float(); {
	case math.Abs(x) < hugeScale:
		if m.sum.add(float64(sign) * x); m.of == plan.StdDev {
			m.squares.addProduct(float64(sign)*x, x)
		}
	case math.IsNaN(x):
		m.above, m.below = m.above+sign, m.below+sign
	case math.IsInf(x, 1):
		m.above += sign
	case math.IsInf(x, -1):
		m.below += sign
	default:
		m.huge.add(float64(sign) * x / hugeScale)
		if m.nHuge += sign; m.nHuge == 0 {
			m.huge = wide{}
		}
	}
	if m.n += sign; m.n == 0 {
		*m = moments{of: m.of}
	}
	return 0
}

func (m *moments) result() space.Value {
	n, sum := float64(m.n), m.sum.high+float64(m.huge.high*hugeScale)
	switch {
	case m.n == 0:
		return space.Value{}
	case m.above > 0 && m.below > 0, m.of == plan.StdDev && m.above+m.below+m.nHuge > 0:
		return space.Float(math.NaN())
	case m.above+m.below > 0:
		return space.Float(math.Inf(int(m.above - m.below)))
	case m.of == plan.Sum:
		return space.Float(sum)
	case m.of == plan.Avg:
		return space.Float(sum / n)
	}
	var spread wide // n·Σx² − (Σx)²
	spread.addProduct(n, m.squares.high)
	spread.addProduct(-m.sum.high, m.sum.high)
	spread.addProduct(n, m.squares.low)
	spread.addProduct(-2*m.sum.high, m.sum.low)
	if m.n == 1 || spread.high < n*m.squares.high*0x1p-96 { // only rounding is left
		return space.Float(0)
	}
	return space.Float(math.Sqrt(spread.high) / n)
}

func (m *moments) code(c *coder) {
	codeInts(c, &m.n, &m.nHuge, &m.above, &m.below)
	c.floats(&m.sum.high, &m.sum.low, &m.squares.high, &m.squares.low, &m.huge.high, &m.huge.low)
}

// An extreme is a minimum or a maximum.
type extreme struct {
	of *plan.Aggregate
	// counts is keyed by rank, an integer that sorts as the value does.
	counts btree.Map[int64, int64]
}

// flipNegative maps a float's bits to its rank, and back.
func flipNegative(bits int64) int64 { return bits ^ (bits >> 63 & math.MaxInt64) }

func (x *extreme) update(v space.Value, sign int64) int64 {
	if !v.IsNumber() || math.IsNaN(v.Float()) || x.of.Forever && sign < 0 {
		return 0
	}
	rank := v.Int()
	if !x.of.Type.Integral() {
		rank = flipNegative(int64(math.Float64bits(v.Float())))
	}
	if n, _ := x.counts.Get(rank); n+sign == 0 {
		x.counts.Delete(rank)
	} else {
		x.counts.Set(rank, n+sign)
	}
	if x.of.Forever && x.counts.Len() > 1 {
		if x.of.Func == plan.Max {
			x.counts.PopMin()
		} else {
			x.counts.PopMax()
		}
	}
	return 0
}

func (x *extreme) result() space.Value {
	rank, _, ok := x.counts.Min()
	if x.of.Func == plan.Max {
		rank, _, ok = x.counts.Max()
	}
	switch {
	case !ok:
		return space.Value{}
	case x.of.Type.Integral():
		return space.Int(rank)
	default:
		return space.Float(math.Float64frombits(uint64(flipNegative(rank))))
	}
}

func (x *extreme) code(c *coder) {
	ranks, counts := x.counts.KeyValues()
	codeSlice(c, &ranks, func(rank *int64) { codeInts(c, rank) })
	codeSlice(c, &counts, func(n *int64) { codeInts(c, n) })
	for i := 0; c.loading && i < len(counts); i++ {
		x.counts.Load(ranks[i], counts[i])
	}
}

// distinct counts the different values, null among them.
type distinct struct{ counts map[string]int64 }

func (d *distinct) update(v space.Value, sign int64) int64 {
	key := string(appendKey(make([]byte, 0, 64), v))
	before := d.counts[key]
	if before+sign == 0 {
		drop(&d.counts, key)
	} else if put(&d.counts, key, before+sign); before != 0 {
		return 0
	}
	return sign * int64(keySize/2+len(key))
}

func (d *distinct) result() space.Value { return space.Int(int64(len(d.counts))) }

func (d *distinct) code(c *coder) {
	codeMap(c, &d.counts, func(_ string, n *int64) { codeInts(c, n) })
}
