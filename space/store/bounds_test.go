package store

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

func numbered(i int) space.WriteOp {
	return space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("n", i))}
}

// evens returns the first n even numbers, as floats.
func evens(n int) space.Value {
	values := make([]space.Value, n)
	for i := range values {
		values[i] = space.Float(float64(2 * i))
	}
	return space.List(values...)
}

func countOf(where ...space.Cond) space.CountOp {
	return space.CountOp{Templates: []space.Template{space.Match("Job", where...)}}
}

func TestLongListsMatchAsShortOnesDo(t *testing.T) {
	const entries = 1000
	d := newDriver(t)
	d.load(entries, numbered)
	for _, length := range []int{maxShortList, maxShortList + 1, maxProbes + 1} {
		for op, want := range map[space.Operator]int{space.OpIn: length, space.OpNotIn: entries - length} {
			for range 3 { // so that it may earn an index
				if got := d.do(countOf(space.Cond{Field: "n", Op: op, Value: evens(length)})).Count; got != int64(want) {
					t.Errorf("operator %d with %d values counts %d, want %d", op, length, got, want)
				}
			}
		}
	}
}

func BenchmarkCountByALongList(b *testing.B) {
	atSizes(b, []int{1000, 100_000}, func(d *driver, n int) func(int) {
		d.load(n, numbered)
		count := countOf(space.Cond{Field: "n", Op: space.OpIn, Value: evens(n)})
		return func(int) { d.do(count) }
	})
}

func TestOverlappingTemplatesDoNotMultiplyTheCandidates(t *testing.T) {
	const entries = 100
	d := newDriver(t)
	d.load(entries, numbered)
	n := d.do(space.CountOp{Templates: slices.Repeat([]space.Template{jobs}, space.MaxTemplates)}).Count
	if room := cap(d.scratch.found); n != entries || room > 10*entries {
		t.Errorf("counting %d entries made room for %d", n, room)
	}
}

func TestTextDoesNotCountAsTheNumberThatItSpellsInMemory(t *testing.T) {
	d := newDriver(t)
	spelt := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, uint64(space.KindInt)), 5)
	d.do(space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("n", string(spelt)))})
	if n := d.do(countOf(space.Eq("n", 5))).Count; n != 0 {
		t.Errorf("the count is %d", n)
	}
}

// A client cannot read an answer that is over the limit, and would ask for ever.
func TestAnswersFitAFrame(t *testing.T) {
	d := newDriver(t)
	search := space.Find(space.Match("Job", space.Eq("n", strings.Repeat("\x00", space.MaxEntrySize))), 1)
	search.Required = true
	if refusal := d.submit(space.Command{Ops: []space.Op{space.ReadOp{Search: search}}})[0].Err; len(refusal.Message) > 1000 {
		t.Errorf("the refusal has %d bytes", len(refusal.Message))
	}

	d.do(numbered(0))
	for range maxTrail {
		e := d.one(space.ClaimOp{Search: space.Find(jobs, 1), Worker: strings.Repeat("w", space.MaxNameSize)})
		d.do(space.AdvanceOp{Claim: e.Claim()})
	}
	reply := d.must(space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(jobs, 1), Trail: true}}})
	if size := len(wire.Encode(&wire.Response{Reply: reply})); int64(size) > d.bytes {
		t.Errorf("an entry that is charged %d bytes takes %d of a reply", d.bytes, size)
	}
}

func TestAChainOfSupertypesIsLimited(t *testing.T) {
	d := newDriver(t)
	extend := func(name, super string) *space.Error {
		op, _ := space.Put(name, space.Type{Name: name, Extends: super})
		return d.submit(commandOf(op))[0].Err
	}
	name := func(level int) string { return strings.Repeat("T", level+1) }
	for level := range space.MaxSupertypes {
		if err := extend(name(level+1), name(level)); err != nil {
			t.Fatal(err)
		}
	}
	for sub, super := range map[string]string{"Below": name(space.MaxSupertypes), name(0): "Above"} {
		if err := extend(sub, super); err == nil || err.Code != space.ErrTooLarge {
			t.Errorf("%s extending %s gives %v", sub, super, err)
		}
	}
	if err := cmp.Or(extend(name(2), ""), extend(name(0), "Above")); err != nil {
		t.Errorf("once the chain is cut, extending it gives %v", err)
	}
}

func TestACommandCannotRepeatAScanWithoutEnd(t *testing.T) {
	const entries, allowed = 10_000, freeTemplates + maxScanned/10_000
	d := newDriver(t)
	d.load(entries, numbered)
	scan := space.Op(countOf(space.Lt("n", 0)))
	for range 2 { // the second time there is an index, which must change nothing
		d.refuses(space.ErrTooLarge, "10,000,000 entries", slices.Repeat([]space.Op{scan}, allowed+1)...)
		d.do(slices.Repeat([]space.Op{scan}, allowed)...)
	}
	d.do(slices.Repeat([]space.Op{countOf(), countOf(space.Eq("n", 1), space.Gt("n", 0))}, 2*allowed)...)
}
