package space

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Equal reports whether two values are the same. Numbers are equal if their
// exact values are, NaN equals NaN, and the order of a map does not matter.
func (v Value) Equal(w Value) bool {
	switch {
	case v == w:
		return true
	case v.IsNumber() && w.IsNumber():
		order, ok := v.Compare(w)
		return ok && order == 0 || math.IsNaN(v.Float()) && math.IsNaN(w.Float())
	case v.kind != w.kind || v.Len() != w.Len():
		return false
	case v.kind == KindList:
		return slices.EqualFunc(slices.Collect(v.Items()), slices.Collect(w.Items()), Value.Equal)
	case v.kind == KindMap:
		return slices.EqualFunc(v.Fields().sorted(), w.Fields().sorted(), func(a, b Field) bool {
			return a.Name == b.Name && a.Value.Equal(b.Value)
		})
	default:
		return false
	}
}

// Compare orders two numbers, strings, byte strings, times or bools, as
// cmp.Compare does. It reports false for any other pair, and for NaN.
func (v Value) Compare(w Value) (order int, ok bool) {
	switch {
	case v.kind == KindInt && w.kind == KindFloat:
		return compareIntFloat(v.Int(), w.Float())
	case v.kind == KindFloat && w.kind == KindInt:
		order, ok = compareIntFloat(w.Int(), v.Float())
		return -order, ok
	case v.kind != w.kind:
		return 0, false
	}
	switch v.kind {
	case KindBool, KindInt, KindTime:
		return cmp.Or(cmp.Compare(int64(v.bits), int64(w.bits)), cmp.Compare(v.nsec, w.nsec)), true
	case KindFloat:
		return cmp.Compare(v.Float(), w.Float()), !math.IsNaN(v.Float()) && !math.IsNaN(w.Float())
	case KindString, KindBytes:
		return strings.Compare(v.text, w.text), true
	default:
		return 0, false
	}
}

// compareIntFloat does not convert i, which would round it above 2^53.
func compareIntFloat(i int64, f float64) (int, bool) {
	switch {
	case math.IsNaN(f):
		return 0, false
	case f >= 1<<63:
		return -1, true
	case f < -(1 << 63):
		return 1, true
	}
	whole, fraction := math.Modf(f)
	return cmp.Or(cmp.Compare(i, int64(whole)), cmp.Compare(0, fraction)), true
}
