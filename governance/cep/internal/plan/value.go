package plan

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Type is that of an attribute or an expression. Any value may be null.
type Type uint8

// The types. The numeric ones are in the order in which they widen. Int and
// Long are held as int values, Float and Double as float values.
const (
	Int Type = iota
	Long
	Float
	Double
	Bool
	String
	Object
	// Untyped is the type of what no declaration describes.
	Untyped
)

func (t Type) String() string {
	return [...]string{"int", "long", "float", "double", "bool", "string", "object", "untyped"}[t]
}

// Numeric reports whether the type is a number's.
func (t Type) Numeric() bool { return t <= Double }

// Integral reports whether the type is a whole number's.
func (t Type) Integral() bool { return t <= Long }

// Holds reports whether v is a value of the type as it stands.
func (t Type) Holds(v space.Value) bool {
	switch kind := v.Kind(); t {
	case Int:
		return kind == space.KindInt && int64(int32(v.Int())) == v.Int()
	case Long:
		return kind == space.KindInt
	case Float:
		return kind == space.KindFloat && float64(float32(v.Float())) == v.Float()
	case Double:
		return kind == space.KindFloat
	case Bool:
		return kind == space.KindBool
	case String:
		return kind == space.KindString
	default:
		return true
	}
}

// Admit returns an entry's field as a value of the type. If it has no such
// reading, the result is null and false.
func (t Type) Admit(v space.Value) (space.Value, bool) {
	switch kind := v.Kind(); {
	case kind == space.KindNull || t.Holds(v):
		return v, true
	case kind == space.KindTime && t == String:
		return space.String(v.Time().Format(time.RFC3339Nano)), true
	case kind == space.KindTime && t == Long:
		return space.Int(v.Time().UnixMilli()), true
	case t == String && (v.IsNumber() || kind == space.KindBool):
		return space.String(v.String()), true
	case kind == space.KindString && t == Bool && (v.Text() == "true" || v.Text() == "false"):
		return space.Bool(v.Text() == "true"), true
	case kind == space.KindString && t.Numeric():
		parsed := t.Parse(v.Text())
		return parsed, !parsed.IsNull()
	case v.IsNumber() && (t == Float || t == Double):
		return t.Number(v), true
	}
	if whole, exact := v.ExactInt(); exact && t.Integral() && t.Holds(space.Int(whole)) {
		return space.Int(whole), true
	}
	return space.Value{}, false
}

// Parse reads text as a number of the type, or returns null.
func (t Type) Parse(text string) space.Value {
	bits := 64
	if t == Int || t == Float {
		bits = 32
	}
	if t.Integral() {
		if i, err := strconv.ParseInt(text, 10, bits); err == nil {
			return space.Int(i)
		}
	} else if f, err := strconv.ParseFloat(strings.TrimSpace(text), bits); err == nil {
		// Go also reads "inf" and "nan", which in Java are only words.
		if finite := !math.IsNaN(f) && !math.IsInf(f, 0); finite || strings.Contains(text, "Infinity") || strings.Contains(text, "NaN") {
			return space.Float(f)
		}
	}
	return space.Value{}
}

// Number converts a number to a numeric type, as a cast in Java does. Anything
// else becomes null.
func (t Type) Number(v space.Value) space.Value {
	switch {
	case !v.IsNumber():
		return space.Value{}
	case t == Double:
		return space.Float(v.Float())
	case t == Float:
		return space.Float(float64(float32(v.Float())))
	case v.Kind() == space.KindInt && t == Int:
		return space.Int(int64(int32(v.Int())))
	case v.Kind() == space.KindInt:
		return v
	}
	switch f := v.Float(); {
	case math.IsNaN(f):
		return space.Int(0)
	case t == Int:
		return space.Int(int64(min(max(f, math.MinInt32), math.MaxInt32)))
	case f >= math.MaxInt64:
		return space.Int(math.MaxInt64)
	default:
		return space.Int(int64(max(f, math.MinInt64)))
	}
}

// Format prints a value of the type as Java does.
func (t Type) Format(v space.Value) string {
	if v.Kind() == space.KindString {
		return v.Text()
	} else if v.Kind() != space.KindFloat {
		return v.String()
	}
	f, bits := v.Float(), 64
	if t == Float {
		bits = 32
	}
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(strconv.FormatFloat(f, 'g', -1, 64))
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(f, 'f', -1, bits))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
	return withPoint(digits) + "E" + Long.Parse(exponent).String()
}

// Arithmetic returns one of + - * / % on two numbers of the type. A null
// operand, or a division by zero, gives null.
func (t Type) Arithmetic(operator byte) func(a, b space.Value) space.Value {
	divides := operator == '/' || operator == '%'
	return func(a, b space.Value) space.Value {
		switch {
		case !a.IsNumber() || !b.IsNumber() || divides && b.Float() == 0:
			return space.Value{}
		case t.Integral() && operator == '%':
			return space.Int(a.Int() % b.Int())
		case t.Integral():
			return t.Number(space.Int(operate(operator, a.Int(), b.Int())))
		case operator == '%':
			return t.Number(space.Float(math.Mod(a.Float(), b.Float())))
		default:
			return t.Number(space.Float(operate(operator, a.Float(), b.Float())))
		}
	}
}

func operate[T int64 | float64](operator byte, a, b T) T {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	default:
		return a / b
	}
}

// Orders returns, for a comparison such as "<=", whether it holds when its
// left side is less than, equal to, and greater than its right.
func Orders(operator string) [3]bool {
	if operator == "!=" {
		return [3]bool{true, false, true}
	}
	return [3]bool{operator[0] == '<', strings.HasSuffix(operator, "="), operator[0] == '>'}
}
