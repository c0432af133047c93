package space_test

import (
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

type stamped struct {
	By   string
	Note string
}

type everything struct {
	stamped
	CustomerID, HTTPStatus int
	IDs                    []uint16
	Note                   string `json:"note"`
	Renamed                bool   `space:"ok" json:"ignored"`
	Skipped                int    `space:"-"`
	Absent                 int    `space:",omitempty"`
	Price                  *float64
	At                     time.Time
	Raw                    []byte
	Labels                 map[string]any
	Pair                   [2]string
	Address                netip.Addr
	Huge                   *big.Int
	Value                  space.Value
}

func TestStructsSurviveAsFieldsAndAsJSON(t *testing.T) {
	in := everything{
		stamped: stamped{By: "ada"}, CustomerID: 1, HTTPStatus: 200, IDs: []uint16{7}, Note: "outer", Renamed: true, Price: new(9.5),
		At: time.Date(2030, 1, 1, 0, 0, 0, 1, time.UTC), Raw: []byte{1}, Labels: map[string]any{"z": int64(1), "a": []any{nil}},
		Pair: [2]string{"x", "y"}, Address: netip.MustParseAddr("127.0.0.1"), Huge: new(big.Int).Lsh(big.NewInt(1), 70), Value: space.Int(3),
	}
	fields, err := space.Marshal(&in)
	want := `{"by":"ada","note":"outer","customerID":1,"httpStatus":200,"ids":[7],"ok":true,"price":9.5,"at":"2030-01-01T00:00:00.000000001Z",` +
		`"raw":"AQ==","labels":{"a":[null],"z":1},"pair":["x","y"],"address":"127.0.0.1","huge":"1180591620717411303424","value":3}`
	if err != nil || fields.String() != want {
		t.Fatalf("the fields are %s, %v", fields, err)
	}
	for _, from := range []space.Fields{fields, parsed(t, want).Fields()} {
		var out everything
		if err := from.Decode(&out); err != nil || !reflect.DeepEqual(in, out) {
			t.Errorf("they decode as %+v, %v", out, err)
		}
	}
}

func TestNullDecodesAsZero(t *testing.T) {
	out := everything{CustomerID: 1, Price: new(1.0), At: time.Now(), IDs: []uint16{1}, Value: space.Int(1), Labels: map[string]any{"a": 1}}
	err := parsed(t, `{"customerID":null,"price":null,"at":null,"ids":null,"value":null,"labels":null,"unknown":1}`).Decode(&out)
	if err != nil || !reflect.DeepEqual(out, everything{}) {
		t.Errorf("got %+v, %v", out, err)
	}
}

func TestDecodeNeverTruncates(t *testing.T) {
	for text, problem := range map[string]string{
		`{"customerID":1.5}`: "field customerID: the float 1.5", `{"ids":[1,70000]}`: "field ids: item 1", `{"ids":[-1]}`: "uint16",
		`{"note":1}`: "field note", `{"at":"noon"}`: "time.Time", `{"pair":["x"]}`: "[2]string", `{"address":"nowhere"}`: "netip.Addr", `{"huge":{}}`: "big.Int",
	} {
		wantError(t, parsed(t, text).Decode(new(everything)), space.ErrInvalid, problem)
	}
	wantError(t, space.Fields{}.Decode(everything{}), space.ErrInvalid, "pass a pointer")
}

func TestMarshalRefusesWhatItWouldLose(t *testing.T) {
	type node struct{ Next *node }
	type private struct{ n int }
	cycle := new(node)
	cycle.Next = cycle
	_, err := space.Marshal(cycle)
	wantError(t, err, space.ErrTooLarge, "64")
	for problem, v := range map[string]any{
		"field n: 18446744073709551615": struct{ N uint64 }{math.MaxUint64},
		"field f: a func()":             struct{ F func() }{},
		"map[int]int":                   struct{ M map[int]int }{},
		"no exported fields":            private{n: 1},
		"struct or a map":               42,
	} {
		_, err := space.Marshal(v)
		wantError(t, err, space.ErrInvalid, problem)
	}
}

func TestNoFieldIsDroppedOrRoundedSilently(t *testing.T) {
	type Buyer struct{ Name string }
	type Seller struct{ Name string }
	_, err := space.Marshal(struct {
		Buyer
		Seller
	}{})
	wantError(t, err, space.ErrInvalid, "two of its fields are named name")

	type Peer struct {
		netip.Addr
		Port int
	}
	var back Peer
	peer := Peer{netip.MustParseAddr("192.0.2.1"), 80}
	if err := must(space.Marshal(peer)).Decode(&back); err != nil || back != peer {
		t.Errorf("%v comes back as %v, %v", peer, back, err)
	}

	wantError(t, space.Int(1<<53+1).Decode(new(float64)), space.ErrInvalid, "does not fit")
}
