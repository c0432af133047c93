package space

import (
	"iter"
	"math"
	"time"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindFloat
	KindString
	KindBytes
	KindTime
	KindList
	KindMap
)

var kindNames = [...]string{"null", "bool", "int", "float", "string", "bytes", "time", "list", "map"}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return "unknown"
	}
	return kindNames[k]
}

// A Value is one immutable field value. The zero Value is null. An accessor
// called on a value of another kind returns its zero result.
type Value struct {
	kind Kind
	nsec uint32 // of a time
	bits uint64 // a bool, an int, a float, or a time's Unix seconds
	text string // a string, bytes, or the msgpack of a list or map
}

// Bool returns a bool Value.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Int returns an int Value.
func Int(i int64) Value { return Value{kind: KindInt, bits: uint64(i)} }

// Float returns a float Value.
func Float(f float64) Value { return Value{kind: KindFloat, bits: math.Float64bits(f)} }

// String returns a string Value.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Bytes returns a Value that holds a copy of b.
func Bytes(b []byte) Value { return Value{kind: KindBytes, text: string(b)} }

// Time returns a time Value. It keeps the instant, not the zone.
func Time(t time.Time) Value {
	return Value{kind: KindTime, bits: uint64(t.Unix()), nsec: uint32(t.Nanosecond())}
}

// List returns a list Value.
func List(items ...Value) Value {
	b := appendListHeader(nil, len(items))
	for _, item := range items {
		b = item.AppendEncoded(b)
	}
	return Value{kind: KindList, text: string(b)}
}

// Map returns a map Value.
func Map(f Fields) Value { return Value{kind: KindMap, text: f.Encoded()} }

// Kind returns the value's kind.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.kind == KindNull }

// IsNumber reports whether the value is an int or a float.
func (v Value) IsNumber() bool { return v.kind == KindInt || v.kind == KindFloat }

// Bool returns the value of a bool.
func (v Value) Bool() bool { return v.kind == KindBool && v.bits != 0 }

// Int returns the value of an int, or of a float that is exactly an int64.
func (v Value) Int() int64 {
	i, _ := v.ExactInt()
	return i
}

// ExactInt is like Int, and also reports whether the value is such a number.
func (v Value) ExactInt() (int64, bool) {
	if v.kind == KindInt {
		return int64(v.bits), true
	}
	if f := v.Float(); v.kind == KindFloat && f >= -(1<<63) && f < 1<<63 && f == math.Trunc(f) {
		return int64(f), true
	}
	return 0, false
}

// Float returns the value of a float, or the nearest float to an int.
func (v Value) Float() float64 {
	switch v.kind {
	case KindFloat:
		return math.Float64frombits(v.bits)
	case KindInt:
		return float64(int64(v.bits))
	default:
		return 0
	}
}

// Text returns the contents of a string, or of bytes, without copying.
func (v Value) Text() string {
	if v.kind != KindString && v.kind != KindBytes {
		return ""
	}
	return v.text
}

// Time returns the value of a time, in UTC.
func (v Value) Time() time.Time {
	if v.kind != KindTime {
		return time.Time{}
	}
	return time.Unix(int64(v.bits), int64(v.nsec)).UTC()
}

// Len returns the number of items in a list, or of fields in a map.
func (v Value) Len() int {
	if v.kind != KindList && v.kind != KindMap {
		return 0
	}
	header, _ := readToken(v.text)
	return int(header.bits)
}

// Items iterates over the items of a list.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.kind != KindList {
			return
		}
		for rest := children(v.text); rest != ""; {
			var item Value
			if item, rest = readValue(rest); !yield(item) {
				return
			}
		}
	}
}

// Fields returns the contents of a map.
func (v Value) Fields() Fields {
	if v.kind != KindMap {
		return Fields{}
	}
	return fieldsOf(v.text)
}

// Any returns the value as nil, a bool, an int64, a float64, a string, a
// []byte, a time.Time, an []any or a map[string]any.
func (v Value) Any() any {
	switch v.kind {
	case KindBool:
		return v.Bool()
	case KindInt:
		return v.Int()
	case KindFloat:
		return v.Float()
	case KindString:
		return v.text
	case KindBytes:
		return []byte(v.text)
	case KindTime:
		return v.Time()
	case KindList:
		items := make([]any, 0, v.Len())
		for item := range v.Items() {
			items = append(items, item.Any())
		}
		return items
	case KindMap:
		fields := make(map[string]any, v.Len())
		for name, field := range v.Fields().All() {
			fields[name] = field.Any()
		}
		return fields
	default:
		return nil
	}
}

// String returns the value as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }
