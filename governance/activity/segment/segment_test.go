package segment_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	data, columns, _ := segment.Encode([]space.Entry{
		{ID: 1, Fields: space.NewFields(space.F("api", "orders"), space.F("millis", 12))},
		{ID: 2, Fields: space.NewFields(space.F("api", "stock"), space.F("millis", 0.5))},
	})
	r, _ := segment.Open("ApiCall", data)
	entries, _ := r.Read(1, 2)
	fmt.Println(columns, entries[0].Fields)
	// Output: [{api string} {millis float}] {"api":"stock","millis":0.5}
}

func values(depth int) *rapid.Generator[space.Value] {
	choices := []*rapid.Generator[space.Value]{
		rapid.Just(space.Value{}), rapid.Map(rapid.Bool(), space.Bool), rapid.Map(rapid.Int64(), space.Int),
		rapid.Map(rapid.Float64(), space.Float), rapid.Just(space.Float(math.Inf(1))),
		rapid.Map(rapid.String(), space.String), rapid.Just(space.String("\xff")), rapid.Map(rapid.SliceOf(rapid.Byte()), space.Bytes),
		rapid.Map(rapid.Int64Range(-1<<36, 1<<36), func(s int64) space.Value { return space.Time(time.Unix(s, 7)) }),
	}
	if depth > 0 {
		choices = append(choices, rapid.Map(fields(depth-1), space.Map),
			rapid.Map(rapid.SliceOfN(values(depth-1), 0, 3), func(items []space.Value) space.Value { return space.List(items...) }))
	}
	return rapid.OneOf(choices...)
}

func fields(depth int) *rapid.Generator[space.Fields] {
	names := rapid.SampledFrom([]string{"a", "A", "b", "c.d", "e,f", "", "_id", "_rest", "é", "\xff"})
	field := rapid.Custom(func(t *rapid.T) space.Field { return space.F(names.Draw(t, "name"), values(depth).Draw(t, "value")) })
	return rapid.Map(rapid.SliceOfN(field, 0, 5), func(list []space.Field) space.Fields { return space.NewFields(list...) })
}

type fataler interface {
	Fatalf(format string, args ...any)
}

func checkRoundTrip(t fataler, entries []space.Entry, from, to int) {
	data, _, err := segment.Encode(entries)
	if err != nil {
		t.Fatalf("%v", err)
	}
	r, err := segment.Open("T", data)
	if err != nil {
		t.Fatalf("%v", err)
	}
	got, err := r.Read(from, to)
	if err != nil || len(got) != to-from {
		t.Fatalf("read %d of %d entries: %v", len(got), to-from, err)
	}
	for i, want := range entries[from:to] {
		same := got[i].ID == want.ID && got[i].Time.Equal(want.Time) && got[i].Writer == want.Writer && got[i].Fields.Len() == want.Fields.Len()
		for name, value := range want.Fields.All() {
			found, ok := got[i].Fields.Lookup(name)
			same = same && ok && found == value
		}
		if !same {
			t.Fatalf("row %d is %+v, want %+v", from+i, got[i], want)
		}
	}
}

func TestEveryValueReadsBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []space.Entry
		for i, f := range rapid.SliceOfN(fields(2), 1, 6).Draw(t, "rows") {
			entries = append(entries, space.Entry{ID: space.ID(i + 1), Time: time.Unix(1e9, int64(i)), Writer: "w", Fields: f})
		}
		checkRoundTrip(t, entries, 0, len(entries))
	})
}

func TestAnyRangeOfALargeSegmentCanBeRead(t *testing.T) {
	entries := make([]space.Entry, 20_000)
	for i := range entries {
		f := space.NewFields(space.F("n", i), space.F("kind", fmt.Sprint("k", i%7)), space.F("even", i%2 == 0))
		if i%3 == 0 {
			f = f.With("text", space.String(fmt.Sprint("some longer text ", i))).With("at", space.Time(time.Unix(int64(i), 1)))
		}
		entries[i] = space.Entry{ID: space.ID(i + 1), Time: time.Unix(1e9, 0), Fields: f}
	}
	for _, span := range [][2]int{{0, 20_000}, {12_801, 13_056}, {19_999, 20_000}} {
		checkRoundTrip(t, entries, span[0], span[1])
	}
}

func TestFieldsPastTheColumnLimitAreKept(t *testing.T) {
	var entries []space.Entry
	for i := range segment.MaxColumns + 50 {
		entries = append(entries, space.Entry{ID: 1, Time: time.Unix(1e9, 0), Fields: space.NewFields(space.F(fmt.Sprint("f", i), i))})
	}
	checkRoundTrip(t, entries, 0, len(entries))
	if _, columns, _ := segment.Encode(entries); len(columns) != segment.MaxColumns || slices.Contains(columns, segment.Column{}) {
		t.Errorf("got %d columns, want %d", len(columns), segment.MaxColumns)
	}
}

func TestOpenRefusesWhatIsNoSegment(t *testing.T) {
	if _, err := segment.Open("T", []byte("PAR1 and no more")); err == nil {
		t.Error("it was opened")
	}
}
