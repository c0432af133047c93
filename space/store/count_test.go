package store

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

func TestCountingARangeCollectsNothing(t *testing.T) {
	d := newDriver(t)
	d.load(1000, numbered)
	for below := 500; below < 520; below++ { // so that it earns an ordered index
		if n, room := d.do(countOf(space.Lt("n", below))).Count, cap(d.scratch.found); n != int64(below) || room > 0 {
			t.Fatalf("counted %d entries of %d, and made room for %d", n, below, room)
		}
	}
}

func TestAnOrderedIndexCountsOnlyWhatCompares(t *testing.T) {
	values := []space.Value{
		{}, space.Bool(false), space.Bool(true), space.List(space.Int(1)),
		space.Float(math.NaN()), space.Float(math.Inf(1)), space.Float(math.Inf(-1)), space.Float(math.Copysign(0, -1)),
	}
	for i := range int64(4) {
		text := strings.Repeat("abcd", int(i))
		values = append(values, space.Int(i-1), space.Int(1<<53+i), space.Float(float64(i)/2),
			space.String(text), space.Bytes([]byte(text)), space.Time(time.Unix(i/2, i)))
	}
	d := newDriver(t)
	d.load(len(values), func(i int) space.WriteOp {
		return space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("n", values[i]))}
	})
	index := d.buildIndex(d.table("Job"), index{fields: []string{"n"}, ordered: true})
	var conds []space.Cond
	for _, v := range values {
		conds = append(conds, space.Lt("n", v), space.Le("n", v), space.Gt("n", v), space.Ge("n", v))
	}
	for _, a := range conds {
		for _, b := range conds {
			want, template := int64(0), space.Match("Job", a, b)
			for _, v := range values {
				if template.Accepts(space.NewFields(space.F("n", v))) {
					want++
				}
			}
			if got := d.do(countOf(a, b)).Count; got != want {
				t.Fatalf("counted %d of %s, not %d", got, template, want)
			}
		}
	}
	if index.lastUsed == 0 {
		t.Error("the index was not used")
	}
}
