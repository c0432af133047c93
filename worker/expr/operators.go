package expr

import (
	"fmt"
	"math"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/tuplegrid/tuplegrid/space"
)

// An operator is exact on two numbers, and leaves the rest to expr-lang.
type operator struct {
	numbers func(a, b space.Value) (any, error)
	others  func(a, b any) any
}

var operators = map[string]*operator{
	"+": arithmetic("+", runtime.Add, func(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }),
	"-": arithmetic("-", runtime.Subtract, func(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }),
	"*": arithmetic("*", runtime.Multiply, func(a, b int64) (int64, bool) {
		return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64)
	}),
	"/":  {divide, func(a, b any) any { return runtime.Divide(a, b) }},
	"==": comparison(runtime.Equal, 0),
	"!=": {func(a, b space.Value) (any, error) { return !a.Equal(b), nil }, func(a, b any) any { return !runtime.Equal(a, b) }},
	"<":  comparison(runtime.Less, -1),
	"<=": comparison(runtime.LessOrEqual, -1, 0),
	">":  comparison(runtime.More, 1),
	">=": comparison(runtime.MoreOrEqual, 0, 1),
	"in": {others: contains},
}

func operate(arguments ...any) (any, error) {
	op, _ := arguments[0].(*operator)
	if a, b := number(arguments[1]), number(arguments[2]); op.numbers != nil && !a.IsNull() && !b.IsNull() {
		return op.numbers(a, b)
	}
	return op.others(arguments[1], arguments[2]), nil
}

// number returns x as a Value, or null if it is not a number.
func number(x any) space.Value {
	switch x := x.(type) {
	case int:
		return space.Int(int64(x))
	case int64:
		return space.Int(x)
	case float64:
		return space.Float(x)
	default:
		return space.Value{}
	}
}

func arithmetic(symbol string, plain func(a, b any) any, ints func(a, b int64) (result int64, fits bool)) *operator {
	return &operator{others: plain, numbers: func(a, b space.Value) (any, error) {
		if a.Kind() == space.KindFloat || b.Kind() == space.KindFloat {
			return plain(a.Float(), b.Float()), nil
		} else if result, fits := ints(a.Int(), b.Int()); fits {
			return result, nil
		}
		return nil, fmt.Errorf("%s %s %s overflows a 64-bit integer", a, symbol, b)
	}}
}

func divide(a, b space.Value) (any, error) {
	if b.Float() == 0 {
		return nil, fmt.Errorf("%s is divided by zero", a)
	}
	return a.Float() / b.Float(), nil
}

func comparison(plain func(a, b any) bool, orders ...int) *operator {
	return &operator{
		others: func(a, b any) any { return plain(a, b) },
		numbers: func(a, b space.Value) (any, error) {
			order, ok := a.Compare(b)
			return ok && slices.Contains(orders, order), nil
		},
	}
}

func contains(needle, haystack any) any {
	if items, isList := haystack.([]any); isList && !number(needle).IsNull() {
		return slices.ContainsFunc(items, func(item any) bool { return number(item).Equal(number(needle)) })
	}
	return runtime.In(needle, haystack)
}
