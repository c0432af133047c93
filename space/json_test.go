package space_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tuplegrid/tuplegrid/space"
)

func TestValuesPrintAsJSON(t *testing.T) {
	for want, v := range map[string]space.Value{
		`9007199254740993`: space.Int(1<<53 + 1), `9.007199254740992e+15`: space.Float(1 << 53), `1e-07`: space.Float(1e-7), `2`: space.Float(2),
		`"NaN"`: space.Float(math.NaN()), `"AQI="`: space.Bytes([]byte{1, 2}), `"a\"\n<�"`: space.String("a\"\n<\xff"),
		`"2030-01-01T00:00:00.5Z"`: space.Time(time.Date(2030, 1, 1, 1, 0, 0, 5e8, time.FixedZone("", 3600))),
		`[[],{},null]`:             space.List(space.List(), space.Map(space.Fields{}), space.Value{}),
	} {
		if v.String() != want {
			t.Errorf("got %s, want %s", v, want)
		}
	}
}

func TestParseJSONRefusesWhatItWouldChange(t *testing.T) {
	for text, problem := range map[string]string{
		``: "no value", `1 2`: "follows", `{"a":1,"a":2}`: "duplicate", `9223372036854775808`: "64 bits", `1e999`: "too large", "\"\xff\"": "UTF-8", `[1,`: "EOF",
	} {
		_, err := space.ParseJSON([]byte(text))
		wantError(t, err, space.ErrInvalid, problem)
	}
}

// objectsOf lists the line of each object in r, and then the error.
func objectsOf(r io.Reader) (string, error) {
	var lines []string
	for object, err := range space.ReadObjects(r) {
		if err != nil {
			return strings.Join(lines, " "), err
		}
		lines = append(lines, fmt.Sprint(object.Line, object.Fields))
	}
	return strings.Join(lines, " "), nil
}

func TestReadObjects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{\"é\":1}\r\n{}")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ file, objects, problem string }{
		{"", "", ""},
		{"[]\n", "", ""},
		{"\ufeff{\"a\":1}\r\n\r\n{}{}", `1 {"a":1} 3 {} 3 {}`, ""},
		{utf16, `1 {"é":1} 2 {}`, ""},
		{"[\n {\n \"a\": 1\n },\n\n {}\n]\n[{}]", `2 {"a":1} 6 {} 8 {}`, ""},
		{"{}\n{\"a\":", "1 {}", "line 2: malformed JSON: unexpected EOF"},
		{"[{},\n{}", "1 {} 2 {}", "line 2: malformed JSON: unexpected EOF"},
		{"{}\n\nnonsense\n{}", "1 {}", "line 3: malformed JSON"},
		{"{}\n\n?\n{}", "1 {}", "line 3: malformed JSON"},
		{"{}\n{\"a\":1\n{}", "1 {}", "line 2: malformed JSON"},
		{"{\n\"a\":1,\n\"b\":2,\n\"c\":x}", "", "having read to line 4"},
		{"[{},\n]", "1 {}", "malformed JSON"},
		{"{}\n]", "1 {}", "line 2: malformed JSON"},
		{"{}\n42", "1 {}", "line 2: an entry must be a JSON object, not int"},
		{"[\n[{}]]", "", "line 2: an entry must be a JSON object, not list"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.file), iotest.OneByteReader(strings.NewReader(c.file))} {
			objects, err := objectsOf(r)
			if objects != c.objects || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("%q gives %s, %v", c.file, objects, err)
			}
		}
	}
	if _, err := objectsOf(io.MultiReader(strings.NewReader("{}\n"), iotest.ErrReader(io.ErrClosedPipe))); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed read gives %v", err)
	}
}

func TestAPrintedEntryCanBeWrittenAgain(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fields := space.NewFields(space.F("n", 1))
	printed, err := json.Marshal(space.Entry{ID: 7, Type: "Job", Fields: fields, Time: now, Priority: 2, Key: "k", Unique: "u", Expires: now.Add(time.Hour)})
	if want := `{"id":"7","type":"Job","time":"2030-01-01T00:00:00Z","fields":{"n":1},`; err != nil || !strings.HasPrefix(string(printed), want) {
		t.Fatalf("the entry prints as %s, %v", printed, err)
	}
	op, err := space.WriteOfPrinted(parsed(t, string(printed)).Fields(), now)
	if want := (space.WriteOp{Type: "Job", Fields: fields, TTL: time.Hour, Priority: 2, Key: "k", Unique: "u"}); op != want || err != nil {
		t.Errorf("it is written as %+v, %v", op, err)
	}
	_, err = space.WriteOfPrinted(fields, now)
	wantError(t, err, space.ErrInvalid, "name their type")
}

func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5,"x",null,true],"b":{}}`, `9007199254740993`, `1e21`, `-0.0`, `"\ud83d\ude00"`, "[{},{}]\n{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := objectsOf(strings.NewReader(text)); err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("%q gives an error without a line: %v", text, err)
		}
		v, err := space.ParseJSON([]byte(text))
		if err != nil {
			return
		} else if !json.Valid([]byte(text)) {
			t.Errorf("%q was accepted", text)
		}
		if _, err := space.DecodeValue(string(v.AppendEncoded(nil))); err != nil || !parsed(t, v.String()).Equal(v) {
			t.Errorf("%q does not survive as %s: %v", text, v, err)
		}
	})
}
