package collection_test

import (
	"strings"
	"testing"
)

func TestMistakesInADescriptorNameTheirLine(t *testing.T) {
	for definition, want := range map[string]string{
		`{max_items: 3}`:                       `needs the key "from"`,
		`{from: Tick, max_item: 3}`:            "did you mean max_items?",
		`{from: Tick, when: m > 1}`:            `Tick has no field "m"`,
		`{parent: c, where: "true"}`:           "cannot derive from itself",
		`{parent: other}`:                      `needs the key "where"`,
		`{parent: other, where: x, key: y}`:    `unknown key "key"`,
		`{from: Tick, maintain: {every: 1ms}}`: "at least 10ms",

		`{from: Tick, aggregate: {every: 1s, set: {m: mean(n)}}}`:         `no aggregate function "mean"`,
		`{from: Tick, aggregate: {every: 1s, set: {m: n}}}`:               "must be a call",
		`{from: Tick, aggregate: {every: 1s, set: {m: sum()}}}`:           "needs an expression",
		`{from: Tick, aggregate: {every: 1s, set: {m: sum(n) / sum(n)}}}`: "unexpected token",
	} {
		_, err := platform.Load("name: test\ntypes: {Tick: {fields: {n: int}}}\ncollections:\n  c: " + definition)
		if err == nil || !strings.HasPrefix(err.Error(), "test.yaml:4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", definition, err, want)
		}
	}
}
