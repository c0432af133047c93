package expr_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

func Example() {
	total, _ := expr.Compile("count * price")
	fmt.Println(total.Eval(space.NewFields(space.F("count", 3), space.F("price", 9.5))))
	// Output: 28.5 <nil>
}

func TestValuesAndErrors(t *testing.T) {
	fields := space.NewFields(
		space.F("count", 3), space.F("type", "a"), space.F("date", "d"), space.F("duration", 5), space.F("big", int64(9007199254740993)),
		space.F("max", int64(1<<63-1)), space.F("yes", true), space.F("user", space.Map(space.NewFields(space.F("age", 40)))),
	)
	for source, want := range map[string]string{
		"count * duration": "15", "type + date": `"ad"`, "count([1, 2], # > 1) + count": "4", "7 / 2": "3.5", "user.age + 1": "41", "let x = 2; x * count": "6",
		"big == 9007199254740992": "false", "big > 9007199254740992.0": "true", "big in [9007199254740992]": "false", "1 == 1.0": "true",
		"!missing": "true", "not yes": "false", "!(count > 5)": "true", "missing ?? 2": "2", "missing == nil": "true",
		"max + 1": "overflows", "-max - 2": "overflows", "max * 2": "overflows", "1 / 0": "divided by zero",
		"missing * 2": "the field missing is missing", "missing > 2": "the field missing is missing", "!count": "in \"!count\"",
		"1 +": "unexpected token", "nosuch(1)": "nosuch",
	} {
		var v space.Value
		e, err := expr.Compile(source)
		if err == nil {
			v, err = e.Eval(fields)
		}
		if err == nil && v.String() != want || err != nil && (!strings.Contains(err.Error(), want) || len(want) < 6) {
			t.Errorf("%s gives %s, %v; want %s", source, v, err, want)
		}
	}
}

func TestACallersFunctionGetsTheContext(t *testing.T) {
	lookUp := expr.Function{Name: "known", Args: 1, Call: func(ctx context.Context, args ...space.Value) (space.Value, error) {
		return space.Bool(args[0].Text() == "ada"), ctx.Err()
	}}
	e, err := expr.Compile("known(name)", lookUp)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ada := space.NewFields(space.F("name", "ada"))
	if holds, err := e.HoldsContext(ctx, ada); !holds || err != nil || fmt.Sprint(e.Fields()) != "[name]" {
		t.Errorf("got %t, %v, with the fields %s", holds, err, e.Fields())
	}
	cancel()
	if _, err := e.HoldsContext(ctx, ada); !errors.Is(err, context.Canceled) {
		t.Errorf("the function's error became %v", err)
	}
	if _, err := expr.Compile("known()", lookUp); err == nil {
		t.Error("a call without its argument compiled")
	}
}
