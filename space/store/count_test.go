package store

import (
	"testing"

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
