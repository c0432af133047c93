package space

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Template selects entries. An entry matches if it satisfies every part
// that is set, so the zero Template matches all but the platform's own.
type Template struct {
	// Type matches entries of this type and of its subtypes.
	Type  string `space:",omitempty"`
	Where []Cond `space:",omitempty"`
	ID    ID     `space:",omitempty"`
	// Unique matches the entry that holds this unique value.
	Unique string `space:",omitempty"`
	// Queue names a subscription whose queue is searched instead of the space.
	Queue string `space:",omitempty"`
}

// Match returns a template for a type and conditions on its fields.
func Match(typeName string, where ...Cond) Template { return Template{Type: typeName, Where: where} }

// Accepts reports whether fields satisfy all of the template's conditions.
func (t *Template) Accepts(fields Fields) bool {
	for i := range t.Where {
		if !t.Where[i].Holds(fields) {
			return false
		}
	}
	return true
}

func (t Template) String() string {
	words := []string{cmp.Or(t.Type, "any type")}
	for _, c := range t.Where {
		words = append(words, c.String())
	}
	return strings.Join(words, " ")
}

// An Operator compares a field with a value.
type Operator uint8

// The operators. The ordering ones hold only where Value.Compare applies.
const (
	OpEq Operator = iota
	OpNe
	OpLt
	OpLe
	OpGt
	OpGe
	// OpIn holds if the field equals an item of the value, a list.
	OpIn
	OpNotIn
)

var operatorSymbols = [...]string{"=", "!=", "<", "<=", ">", ">=", " in ", " not in "}

// A Cond is a condition on one field. A missing field counts as null.
type Cond struct {
	// Field is a name, or a path as in Fields.Get.
	Field string
	Op    Operator
	Value Value
}

// A Scalar is a Go type that converts to a Value without fail.
type Scalar interface {
	~bool | ~string | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 |
		~float32 | ~float64 | ~[]byte | time.Time | Value
}

func scalar[T Scalar](v T) Value {
	value, _ := ValueOf(v)
	return value
}

// F returns a field, for NewFields.
func F[T Scalar](name string, value T) Field { return Field{name, scalar(value)} }

// Eq is the condition field = value.
func Eq[T Scalar](field string, value T) Cond { return Cond{field, OpEq, scalar(value)} }

// Ne is the condition field != value, which a missing field satisfies.
func Ne[T Scalar](field string, value T) Cond { return Cond{field, OpNe, scalar(value)} }

// Lt is the condition field < value.
func Lt[T Scalar](field string, value T) Cond { return Cond{field, OpLt, scalar(value)} }

// Le is the condition field <= value.
func Le[T Scalar](field string, value T) Cond { return Cond{field, OpLe, scalar(value)} }

// Gt is the condition field > value.
func Gt[T Scalar](field string, value T) Cond { return Cond{field, OpGt, scalar(value)} }

// Ge is the condition field >= value.
func Ge[T Scalar](field string, value T) Cond { return Cond{field, OpGe, scalar(value)} }

// In is the condition that field equals one of values.
func In[T Scalar](field string, values ...T) Cond {
	items := make([]Value, len(values))
	for i, v := range values {
		items[i] = scalar(v)
	}
	return Cond{field, OpIn, List(items...)}
}

// Holds reports whether fields satisfy the condition.
func (c *Cond) Holds(fields Fields) bool {
	field := fields.Get(c.Field)
	switch c.Op {
	case OpEq, OpNe:
		return field.Equal(c.Value) == (c.Op == OpEq)
	case OpIn, OpNotIn:
		for item := range c.Value.Items() {
			if field.Equal(item) {
				return c.Op == OpIn
			}
		}
		return c.Op == OpNotIn
	default:
		order, ok := field.Compare(c.Value)
		return ok && (order < 0 && c.Op <= OpLe || order > 0 && c.Op >= OpGt || order == 0 && (c.Op == OpLe || c.Op == OpGe))
	}
}

func (c Cond) String() string { return c.Field + operatorSymbols[c.Op] + c.Value.String() }

// Example returns the conditions that each of fields has its value there.
func Example(fields Fields) []Cond {
	where := slices.Grow([]Cond(nil), fields.Len())
	for name, value := range fields.All() {
		where = append(where, Cond{name, OpEq, value})
	}
	return where
}
