package space_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tuplegrid/tuplegrid/space"
)

func parsed(t testing.TB, json string) space.Value {
	t.Helper()
	v, err := space.ParseJSON([]byte(json))
	if err != nil {
		t.Fatalf("%s: %v", json, err)
	}
	return v
}

// wantError fails unless err has a code, and text in its message.
func wantError(t *testing.T, err error, code space.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v; want %q with %q", err, code, text)
	}
}

// edgeValues lie on both sides of each change of encoding.
func edgeValues() []space.Value {
	values := []space.Value{
		{}, space.Bool(true), space.Bool(false), space.Float(0.1), space.Float(math.Inf(-1)),
		space.Time(time.Date(1815, 12, 10, 1, 2, 3, 4, time.UTC)), space.Time(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)),
	}
	for _, i := range []int64{0, 31, 32, 127, 128, math.MaxInt16, math.MaxInt16 + 1, math.MaxInt32, math.MaxInt32 + 1, math.MaxInt64} {
		values = append(values, space.Int(i), space.Int(-i-1))
	}
	for _, n := range []int{0, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		fields := make([]space.Field, n)
		for i := range fields {
			fields[i] = space.F(fmt.Sprint(i), i)
		}
		values = append(values, space.String(strings.Repeat("x", n)), space.Bytes(make([]byte, n)),
			space.List(make([]space.Value, n)...), space.Map(space.NewFields(fields...)))
	}
	return values
}

func TestValuesAreMsgpackThatOthersRead(t *testing.T) {
	for _, v := range edgeValues() {
		encoded := v.AppendEncoded(nil)
		if back, err := space.DecodeValue(string(encoded)); err != nil || back != v {
			t.Errorf("%.40s decodes as %.40s, %v", v, back, err)
		}
		var foreign any
		if err := msgpack.Unmarshal(encoded, &foreign); err != nil {
			t.Fatalf("%.40s: %v", v, err)
		}
		if back, err := space.ValueOf(foreign); err != nil || !back.Equal(v) {
			t.Errorf("another library reads %.40s as %.40s, %v", v, back, err)
		}
	}
}

func TestDecodingRefusesBombsAndDamage(t *testing.T) {
	for name, encoded := range map[string]string{
		"a list that claims 4 Gi items": "\xdd\xff\xff\xff\xff",
		"a map that claims 4 Gi fields": "\xdf\xff\xff\xff\xff",
		"a string that claims 4 GiB":    "\xdb\xff\xff\xff\xff",
		"a name that is a number":       "\x81\x01\x01",
		"a time of 1e9 nanoseconds":     "\xc7\x0c\xff\x3b\x9a\xca\x00\x00\x00\x00\x00\x00\x00\x00\x00",
		"an unused code":                "\xc1",
		"bytes after the value":         "\x01\x01",
		"nothing":                       "",
	} {
		if _, err := space.DecodeValue(encoded); !errors.Is(err, space.ErrInvalid) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if _, err := space.DecodeValue(strings.Repeat("\x91", space.MaxDepth) + "\x01"); err != nil {
		t.Errorf("the deepest value gives %v", err)
	}
	for _, depth := range []int{space.MaxDepth + 1, 4 << 20} {
		_, err := space.DecodeValue(strings.Repeat("\x91", depth) + "\x01")
		wantError(t, err, space.ErrTooLarge, "64")
		_, err = space.ParseJSON([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))
		wantError(t, err, space.ErrTooLarge, "64")
	}
}

func TestNumbersCompareByExactValue(t *testing.T) {
	rising := []space.Value{
		space.Float(math.Inf(-1)), space.Float(-1e19), space.Int(math.MinInt64), space.Float(-1.5), space.Int(-1), space.Float(-0.5), space.Int(0),
		space.Float(0.5), space.Float(1 << 53), space.Int(1<<53 + 1), space.Float(1<<53 + 2), space.Int(math.MaxInt64), space.Float(1 << 63),
	}
	for i, a := range rising {
		for j, b := range rising {
			if order, ok := a.Compare(b); !ok || order != min(max(i-j, -1), 1) || a.Equal(b) != (i == j) {
				t.Errorf("%s against %s is %d, %t", a, b, order, ok)
			}
		}
		if _, ok := a.Compare(space.Float(math.NaN())); ok {
			t.Errorf("%s is ordered against NaN", a)
		}
	}
}

func TestEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`1`, `1.0`}: true, {`0`, `-0.0`}: true, {`[1,[2]]`, `[1.0,[2.0]]`}: true, {`{"a":1,"b":2}`, `{"b":2.0,"a":1}`}: true,
		{`1`, `"1"`}: false, {`1`, `true`}: false, {`null`, `0`}: false, {`[1,2]`, `[2,1]`}: false, {`{"a":null}`, `{}`}: false, {`[]`, `{}`}: false,
	} {
		if got := parsed(t, pair[0]).Equal(parsed(t, pair[1])); got != want {
			t.Errorf("%s = %s is %t", pair[0], pair[1], got)
		}
	}
}

func TestFields(t *testing.T) {
	f := parsed(t, `{"a":1,"m":{"x":{"y":2}},"m.z":3}`).Fields()
	for want, got := range map[string]fmt.Stringer{
		`2`:    f.Get("m.x.y"),
		`3`:    f.Get("m.z"),
		`null`: f.Get("a.b"),
		`{"a":5,"m":{"x":{"y":2}},"m.z":3,"b":6}`: f.Merge(space.NewFields(space.F("b", 6), space.F("a", 5))),
		`{"a":1}`:       f.Without("m", "m.z", "absent"),
		`{"b":2,"a":3}`: space.NewFields(space.F("a", 1), space.F("b", 2), space.F("a", 3)),
		`{"a":true}`:    space.Fields{}.With("a", space.Bool(true)),
	} {
		if got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if f.Without("a", "m", "m.z") != (space.Fields{}) {
		t.Error("empty fields are not the zero value")
	}
}

func TestConditions(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	f := space.NewFields(space.F("n", 5), space.F("s", "b"), space.F("at", noon))
	for want, conds := range map[bool][]space.Cond{
		true: {
			space.Eq("n", 5.0), space.Ne("n", "5"), space.Ne("absent", 1), space.Le("n", 5), space.Ge("n", 5), space.Lt("n", 5.5),
			space.Gt("s", "a"), space.In("n", 4, 5), space.Gt("at", noon.Add(-1)), {Field: "n", Op: space.OpNotIn, Value: space.List()},
		},
		false: {space.Lt("n", 5), space.Gt("n", 5), space.Lt("n", "9"), space.Ge("absent", 0), space.Le("absent", 0), space.In[int]("n"), space.Eq("s", []byte("b"))},
	} {
		for _, c := range conds {
			if c.Holds(f) != want {
				t.Errorf("%s is %t", c, !want)
			}
		}
	}
}

func FuzzDecodeValue(f *testing.F) {
	for _, v := range edgeValues() {
		if encoded := v.AppendEncoded(nil); len(encoded) < 200 {
			f.Add(string(encoded))
		}
	}
	f.Fuzz(func(t *testing.T, encoded string) {
		v, err := space.DecodeValue(encoded)
		if err != nil {
			return
		}
		if back, err := space.DecodeValue(string(v.AppendEncoded(nil))); err != nil || !back.Equal(v) || back.String() != v.String() {
			t.Errorf("%s is encoded as %s, %v", v, back, err)
		}
		var decoded any
		if err := v.Decode(&decoded); err != nil || reflect.TypeOf(decoded) != reflect.TypeOf(v.Any()) {
			t.Errorf("%s decodes as %#v, %v", v, decoded, err)
		}
		if merged := v.Fields().With("added", v); !merged.Get("added").Equal(v) {
			t.Errorf("adding to %s gives %s", v, merged)
		}
	})
}
