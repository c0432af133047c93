package space_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

var declaredOrder = &space.Type{Name: "Order", Required: []string{"ref"}, Fields: []space.FieldType{
	{Name: "ref", Kind: space.KindString}, {Name: "quantity", Kind: space.KindInt}, {Name: "price", Kind: space.KindFloat},
	{Name: "due", Kind: space.KindTime}, {Name: "tags", Kind: space.KindList}, {Name: "state", Kind: space.KindString, Enum: []string{"NEW", "OPEN"}},
}}

func TestParseFields(t *testing.T) {
	for words, want := range map[string]string{
		`a=3 b=9.5 c=true d=-1 e=9007199254740993`:           `{"a":3,"b":9.5,"c":true,"d":-1,"e":9007199254740993}`,
		`a=007 b=1.10 c=1234e56 d=+1 e=True f=NaN g=null h=`: `{"a":"007","b":"1.10","c":"1234e56","d":"+1","e":"True","f":"NaN","g":"null","h":""}`,
		`a:="3" b:=[1] c:=null d=x=y<z`:                      `{"a":"3","b":[1],"c":null,"d":"x=y<z"}`,
		`m.a=1 m.b.c=2`:                                      `{"m":{"a":1,"b":{"c":2}}}`,
		`ref=123 quantity=007 price=1.10 tags=[1]`:           `{"ref":"123","quantity":7,"price":1.1,"tags":[1]}`,
	} {
		if got, err := space.ParseFields(strings.Fields(words), declaredOrder); err != nil || got.String() != want {
			t.Errorf("%s gives %s, %v", words, got, err)
		}
	}
	for words, problem := range map[string]string{
		`a`: "not field=value", `=1`: "not field=value", `a>1`: "not field=value", `a=1 a=2`: "twice", `a=1 a.b=2`: "twice",
		`a:=x`: "field a: malformed JSON", `quantity=1.5`: "not an int", `due=noon`: "RFC 3339",
	} {
		_, err := space.ParseFields(strings.Fields(words), declaredOrder)
		wantError(t, err, space.ErrInvalid, problem)
	}
}

func TestParseConds(t *testing.T) {
	for word, want := range map[string]string{
		`state=NEW`: `state="NEW"`, `n=123`: `n in [123,"123"]`, `n!=true`: `n not in [true,"true"]`, `n:=123`: `n=123`, `ref=123`: `ref="123"`,
		`n>=9.50`: `n>=9.5`, `n<abc`: `n<"abc"`, `a.b<=1`: `a.b<=1`, `n:!=null`: `n!=null`, `due>2030-01-01T01:00:00+01:00`: `due>"2030-01-01T00:00:00Z"`,
	} {
		if got, err := space.ParseConds([]string{word}, declaredOrder); err != nil || got[0].String() != want {
			t.Errorf("%s gives %v, %v", word, got, err)
		}
	}
	for _, word := range []string{"", "state", "a!b", "<1"} {
		_, err := space.ParseConds([]string{word}, nil)
		wantError(t, err, space.ErrInvalid, "not a condition")
	}
}

func FuzzParseConds(f *testing.F) {
	for _, seed := range []string{"a=1", "a.b!=x", "total>=1e3", `tags:=["a"]`, "price=1.10", "due<2030-01-01T00:00:00Z", "a..=", ":=1"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, word string, isDeclared bool) {
		declared := declaredOrder
		if !isDeclared {
			declared = nil
		}
		where, err := space.ParseConds([]string{word}, declared)
		if err != nil {
			return
		}
		template := space.Match("Order", where...)
		if cmd := (space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(template, 1)}}}); cmd.Validate() != nil {
			t.Errorf("%q gives the invalid template %s", word, template)
		}
		if fields, err := space.ParseFields([]string{word}, declared); err == nil && !template.Accepts(fields) {
			t.Errorf("%q writes %s, which %s does not find", word, fields, template)
		}
	})
}

func TestConform(t *testing.T) {
	got, err := declaredOrder.Conform(parsed(t, `{"ref":"a","quantity":2.0,"price":3,"due":"2030-01-01T00:00:00Z","state":null,"extra":1}`).Fields())
	if err != nil || got.Get("quantity") != space.Int(2) || got.Get("due").Kind() != space.KindTime || got.Len() != 6 {
		t.Errorf("got %s, %v", got, err)
	}
	for text, problem := range map[string]string{
		`{"ref":null}`: "needs the field ref", `{"ref":1}`: "must be a string", `{"ref":"a","quantity":2.5}`: "must be an int", `{"ref":"a","state":"LOST"}`: "one of NEW, OPEN",
	} {
		_, err := declaredOrder.Conform(parsed(t, text).Fields())
		wantError(t, err, space.ErrInvalid, problem)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "500ms": time.Second / 2, "7d": 7 * 24 * time.Hour, "1d12h": 36 * time.Hour} {
		if got, err := space.ParseDuration(text); got != want || err != nil {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "d", "-1d", "1.5d", "999999d", "65535d2000000h"} {
		_, err := space.ParseDuration(text)
		wantError(t, err, space.ErrInvalid, "not a duration")
	}
}

func TestIDsAndClaimsReadBack(t *testing.T) {
	claim := space.Claim{ID: 1<<48 - 1, Fence: 9}
	if got, err := space.ParseClaim(claim.String()); got != claim || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "1", "0.1", "1.x", fmt.Sprint(int64(1)<<48, ".1")} {
		_, err := space.ParseClaim(text)
		wantError(t, err, space.ErrInvalid, "not a claim token")
	}
}

func TestTwoEqualsSignsAreNotTakenForText(t *testing.T) {
	_, err := space.ParseConds([]string{"state==CLOSED"}, nil)
	wantError(t, err, space.ErrInvalid, "two equals signs")
	if where := must(space.ParseConds([]string{`cell:="=A1"`}, nil)); where[0] != space.Eq("cell", "=A1") {
		t.Errorf("the condition is %s", where[0])
	}
}
