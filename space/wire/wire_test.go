package wire

import (
	"bufio"
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// populate sets about half of the fields that v has, at any depth, so that a
// field that the codec forgets fails a round trip.
func populate(r *rand.Rand, v reflect.Value) {
	switch n := 1 + r.IntN(100); v.Interface().(type) {
	case space.Fields:
		v.Set(reflect.ValueOf(space.NewFields(space.F("n", n))))
	case space.Value:
		v.Set(reflect.ValueOf(space.List(space.Int(int64(n)))))
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(0, r.Int64()).UTC()))
	case space.Change:
		v.Set(reflect.ValueOf(space.Change{Kind: space.Taken, Source: space.ID(n), Seq: r.Uint64()}))
	default:
		populateKind(r, v)
	}
}

func populateKind(r *rand.Rand, v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case v.CanUint():
		v.SetUint(r.Uint64() >> r.IntN(64))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("x", 1+r.IntN(3)))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(r, v.Elem())
	case v.Kind() == reflect.Interface:
		op := reflect.New(reflect.TypeOf(opTags[r.IntN(len(opTags))])).Elem()
		populate(r, op)
		v.Set(op)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3))
		for i := range v.Len() {
			populate(r, v.Index(i))
		}
	default:
		for i := range v.NumField() {
			if r.IntN(2) == 0 {
				populate(r, v.Field(i))
			}
		}
	}
}

func randomMessages(seed uint64) []Message {
	r := rand.New(rand.NewPCG(seed, 0))
	request, response, hello, greeting := &Request{Seq: seed, Confirmed: []uint64{seed}}, new(Response), new(Hello), new(Greeting)
	for _, part := range []any{&request.Command, response, hello, greeting} {
		populate(r, reflect.ValueOf(part).Elem())
	}
	return []Message{request, response, hello, greeting, &Request{Kind: Attach, Session: seed, Digest: "d"}}
}

func blank(m Message) Message {
	empty, _ := reflect.TypeAssert[Message](reflect.New(reflect.TypeOf(m).Elem()))
	return empty
}

func TestEveryFieldSurvivesAndNoPrefixDecodes(t *testing.T) {
	for seed := range uint64(1000) {
		for _, m := range randomMessages(seed) {
			got, encoded := blank(m), Encode(m)
			if err := Receive(bufio.NewReader(bytes.NewReader(AppendFrame(nil, m))), len(encoded), got); err != nil || !reflect.DeepEqual(got, m) {
				t.Fatalf("seed %d: %+v decodes as %+v, %v", seed, m, got, err)
			}
			if cut := int(seed) % len(encoded); Decode(encoded[:cut], blank(m)) == nil || Decode(append(encoded, 0), blank(m)) == nil {
				t.Fatalf("seed %d: %+v decodes when cut at %d, or with a byte added", seed, m, cut)
			}
		}
	}
}

func TestBombsAreRefusedCheaply(t *testing.T) {
	write := func(fields string) []byte {
		c := Encoder([]byte{byte(Do), 1, 0, 1, 0, 1, 'A'}) // a request of one write, of type A
		c.String(&fields)
		return append(c.Encoded(), 0, 0, 0, 0, 0, 0)
	}
	if err := Decode(write("\x81\xa1a\x91\x01"), new(Request)); err != nil {
		t.Fatalf("a harmless write gives %v", err)
	}
	for name, c := range map[string]struct {
		data []byte
		want space.Code
	}{
		"4 Gi operations":     {[]byte{byte(Do), 1, 0, 0xff, 0xff, 0xff, 0xff, 0x0f}, space.ErrInvalid},
		"a million real ones": {append([]byte{byte(Do), 1, 0, 0xc0, 0x84, 0x3d}, bytes.Repeat([]byte{24}, 1e6)...), space.ErrTooLarge},
		"a list of 4 Gi":      {write("\x81\xa1a\xdd\xff\xff\xff\xff"), space.ErrInvalid},
		"4 MiB of nesting":    {write("\x81\xa1a" + strings.Repeat("\x91", 4<<20) + "\x01"), space.ErrTooLarge},
		"an unknown op":       {[]byte{byte(Do), 1, 0, 1, 120}, space.ErrInvalid},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := Decode(c.data, new(Request))
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || spent > 1<<20 {
			t.Errorf("%s gives %v, after allocating %d bytes", name, err, spent)
		}
	}
	if _, err := ReadFrame(bufio.NewReader(strings.NewReader("\xff\xff\xff\xff")), space.MaxCommandSize); !errors.Is(err, space.ErrTooLarge) {
		t.Errorf("a frame of 4 GiB gives %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(20) {
		for _, m := range randomMessages(seed) {
			f.Add(Encode(m))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range []Message{new(Request), new(Response), new(Hello), new(Greeting)} {
			if Decode(data, m) != nil {
				continue
			}
			again, encoded := blank(m), Encode(m)
			if err := Decode(encoded, again); err != nil || !bytes.Equal(Encode(again), encoded) {
				t.Errorf("%+v is encoded as %+v, %v", m, again, err)
			}
		}
	})
}
