package space

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseFields reads words of the form field=value or field:=JSON, in which
// a.b sets the field b of the map a. The declared type, which may be nil,
// decides how text is read. Otherwise a value is a number or a bool only if it
// prints back the same.
func ParseFields(words []string, declared *Type) (Fields, error) {
	var fields Fields
	for _, word := range words {
		w, err := splitWord(word)
		if err != nil || w.op != OpEq {
			return Fields{}, ErrInvalid.Errorf("%.60q is not field=value or field:=JSON", word)
		}
		value, _, err := w.value(declared)
		if err != nil {
			return Fields{}, err
		}
		path := strings.Split(w.field, ".")
		if len(path) > MaxDepth {
			return Fields{}, errTooDeep()
		}
		var ok bool
		if fields, ok = setNew(fields, path, value); !ok {
			return Fields{}, ErrInvalid.Errorf("field %s is given twice", w.field)
		}
	}
	return fields, nil
}

func setNew(fields Fields, path []string, value Value) (_ Fields, ok bool) {
	existing, exists := fields.Lookup(path[0])
	if len(path) == 1 || exists && existing.kind != KindMap {
		return fields.With(path[0], value), !exists
	}
	inner, ok := setNew(existing.Fields(), path[1:], value)
	return fields.With(path[0], Map(inner)), ok
}

// ParseConds reads words such as state=NEW, total>100 and tags:=["a"], with
// values as in ParseFields. Where nothing says whether 123 is a number or
// text, = and != consider both.
func ParseConds(words []string, declared *Type) ([]Cond, error) {
	var where []Cond
	for _, word := range words {
		w, err := splitWord(word)
		if err != nil {
			return nil, err
		} else if w.op == OpEq && !w.isJSON && strings.HasPrefix(w.text, "=") {
			return nil, ErrInvalid.Errorf(`%.60q has two equals signs: write field=value or, for text that starts with =, field:='"=text"'`, word)
		}
		value, guessed, err := w.value(declared)
		if err != nil {
			return nil, err
		}
		cond := Cond{w.field, w.op, value}
		if guessed && w.op <= OpNe {
			cond = Cond{w.field, w.op + OpIn, List(value, String(w.text))}
		}
		where = append(where, cond)
	}
	return where, nil
}

type word struct {
	field, text string
	op          Operator
	isJSON      bool
}

func splitWord(s string) (word, error) {
	at := strings.IndexAny(s, "=!<>")
	for _, op := range [...]Operator{OpNe, OpLe, OpGe, OpEq, OpLt, OpGt} {
		text, ok := strings.CutPrefix(s[max(at, 0):], operatorSymbols[op])
		field, isJSON := strings.CutSuffix(s[:max(at, 0)], ":")
		if field = strings.TrimSpace(field); ok && field != "" {
			return word{field, text, op, isJSON}, nil
		}
	}
	return word{}, ErrInvalid.Errorf("%.60q is not a condition: write field=value, or use !=, <, <=, > or >=", s)
}

// value also reports whether it only guessed that the text is not a string.
func (w word) value(declared *Type) (v Value, guessed bool, err error) {
	kind := declared.Field(w.field).Kind
	switch {
	case w.isJSON || kind == KindList || kind == KindMap:
		v, err = ParseJSON([]byte(w.text))
	case kind != KindNull:
		v, err = parseAs(kind, w.text)
	default:
		v = guess(w.text)
		guessed = v.kind != KindString
		if w.op > OpNe && !guessed { // 'price>9.50' asks about numbers, though 9.50 would be stored as text
			if number, err := parseAs(KindFloat, w.text); err == nil {
				v = number
			}
		}
	}
	if err != nil {
		return Value{}, false, fmt.Errorf("field %s: %w", w.field, err)
	}
	return v, guessed, nil
}

func guess(text string) Value {
	for _, kind := range [...]Kind{KindBool, KindFloat} {
		if v, err := parseAs(kind, text); err == nil && v.String() == text {
			return v
		}
	}
	return String(text)
}

func parseAs(kind Kind, text string) (Value, error) {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil && (kind == KindInt || kind == KindFloat) {
		return Int(i), nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && kind == KindFloat && !math.IsInf(f, 0) && !math.IsNaN(f) {
		return Float(f), nil
	}
	if kind == KindBool && slices.Contains([]string{"true", "false"}, text) {
		return Bool(text == "true"), nil
	}
	if v, ok := String(text).convert(kind); ok {
		return v, nil
	}
	return Value{}, ErrInvalid.Errorf("%.40q is not %s", text, kind.described())
}
