package sqltext

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
)

func TestSplit(t *testing.T) {
	for sql, want := range map[string][]Statement{
		"\uFEFF-- a;\r\nselect 1;;\n/* b; /* c; */ */\nDROP table t; -- d": {{"select 1", 2, Select}, {"DROP table t", 4, Change}},
		`select ';''', ";""", e'\';', $$;$$, $a$ $$; $a$`:                  {{`select ';''', ";""", e'\';', $$;$$, $a$ $$; $a$`, 1, Select}},
		"with a as (select 1) insert into b from a":                        {{"with a as (select 1) insert into b from a", 1, Change}},
		"with a as (select 1) select count(*) merge from a":                {{"with a as (select 1) select count(*) merge from a", 1, Select}},
		"explain analyze from t; set variable a = 1":                       {{"explain analyze from t", 1, Explain}, {"set variable a = 1", 1, Change}},
		"select Order.a from Order join Group group by 1 order by 1":       {{`select "Order".a from "Order" join "Group" group by 1 order by 1`, 1, Select}},
		"select 'from Order' /* open":                                      {{"select 'from Order' /* open", 1, Select}},
	} {
		if got, err := Split(sql); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", sql, got, err)
		}
	}
}

func TestOtherStatementsAreRefused(t *testing.T) {
	for _, sql := range []string{
		"", " -- nothing", "select 1\x00", "copy t to 'f'", "select 1; attach 'f'", "set threads = 1", "pragma version", "load json", "begin",
		"explain analyze copy t to 'f'", "explain (analyze) copy t to 'f'", "--\rcopy t to 'f' --\nselect", "prepare p as select 1",
	} {
		if _, err := Split(sql); !errors.Is(err, space.ErrInvalid) {
			t.Errorf("%q: got %v", sql, err)
		}
	}
	if _, err := Split("select " + strings.Repeat("1", MaxSize)); !errors.Is(err, space.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzQuotedTextStaysOneStatement(f *testing.F) {
	f.Add(`'; drop table "t"; -- $$ /* \`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Split(text) // must not panic
		sql := "select " + Literal(text) + " as " + Ident(text)
		if got, err := Split(sql); len(sql) <= MaxSize && (err != nil || len(got) != 1 || got[0].Text != sql) {
			t.Errorf("%q: got %v, %v", sql, got, err)
		}
	})
}
