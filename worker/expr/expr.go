// Package expr evaluates expr-lang expressions over an entry's fields.
//
// It differs from plain expr-lang in three ways: integer arithmetic fails
// instead of wrapping, numbers compare by exact value, and a field may have the
// name of a built-in function, such as count, type, date or duration.
package expr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	program *vm.Program
	fields  []string
}

// The functions that the rewritten tree calls. No source can spell their names.
const (
	fieldFunction    = "$ field"
	operatorFunction = "$ operator"
	callerFunction   = "$ call"
)

// A Function is one that the caller adds to the language. It hides a built-in
// function of its name.
type Function struct {
	Name string
	// Args is the number of arguments that each call must have.
	Args int
	// Call gets the context that was given to EvalContext or HoldsContext.
	Call func(ctx context.Context, args ...space.Value) (space.Value, error)
}

type env struct {
	ctx    context.Context
	fields space.Fields
}

// Compile parses an expression. A name in it is a field, and is nil if the
// entry has none such.
func Compile(source string, functions ...Function) (*Expr, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, explain(source, err)
	}
	r := &rewriter{bound: map[string]bool{"$env": true}, callees: map[int]bool{}, functions: functions}
	ast.Walk(&tree.Node, visitor(r.survey))
	program, err := expr.Compile(source, expr.Env(env{}), expr.Patch(visitor(r.rewrite)),
		expr.Function(fieldFunction, getField), expr.Function(operatorFunction, operate), expr.Function(callerFunction, callFunction))
	if err = cmp.Or(r.err, err); err != nil {
		return nil, explain(source, err)
	}
	return &Expr{source: source, program: program, fields: r.fields}, nil
}

// Fields returns the names of the fields that the expression reads.
func (e *Expr) Fields() []string { return e.fields }

func (e *Expr) String() string { return e.source }

// Eval returns the expression's value for fields.
func (e *Expr) Eval(fields space.Fields) (space.Value, error) {
	return e.EvalContext(context.Background(), fields)
}

// EvalContext is Eval with a context for the caller's functions.
func (e *Expr) EvalContext(ctx context.Context, fields space.Fields) (space.Value, error) {
	result, err := expr.Run(e.program, env{ctx, fields})
	if err == nil {
		return space.ValueOf(result)
	}
	err = explain(e.source, err)
	if i := slices.IndexFunc(e.fields, func(name string) bool { return fields.Get(name).IsNull() }); i >= 0 {
		err = fmt.Errorf("%w (the field %s is missing)", err, e.fields[i])
	}
	return space.Value{}, err
}

// Holds evaluates a condition.
func (e *Expr) Holds(fields space.Fields) (bool, error) {
	return e.HoldsContext(context.Background(), fields)
}

// HoldsContext is Holds with a context for the caller's functions.
func (e *Expr) HoldsContext(ctx context.Context, fields space.Fields) (bool, error) {
	v, err := e.EvalContext(ctx, fields)
	if err == nil && v.Kind() != space.KindBool {
		err = fmt.Errorf("%q gives %.40s, not true or false", e.source, v)
	}
	return v.Bool(), err
}

// explain puts expr-lang's error, which spans several lines, on one.
func explain(source string, err error) error {
	if at, ok := errors.AsType[*file.Error](err); ok {
		if strings.Contains(at.Message, `Operator("=")`) {
			return fmt.Errorf("in %q: %s; compare with ==", source, at.Message)
		} else if at.Prev == nil {
			return fmt.Errorf("in %q: %s", source, at.Message)
		}
		err = at.Prev
	}
	return fmt.Errorf("in %q: %w", source, err)
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// A rewriter turns fields and arithmetic into calls of our own functions.
type rewriter struct {
	bound     map[string]bool // by let
	callees   map[int]bool    // the offsets of names that are called
	fields    []string
	functions []Function
	err       error
}

func (r *rewriter) survey(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		r.bound[n.Name] = true
	case *ast.CallNode:
		r.callees[n.Callee.Location().From] = true
	}
}

func (r *rewriter) rewrite(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	callOwn := func(name string, arguments []ast.Node) {
		if i := slices.IndexFunc(r.functions, func(f Function) bool { return f.Name == name }); i >= 0 {
			if want := r.functions[i].Args; len(arguments) != want {
				r.err = fmt.Errorf("%s takes %d arguments, not %d", name, want, len(arguments))
			}
			call(callerFunction, append([]ast.Node{&ast.IdentifierNode{Value: "$env"}, &ast.ConstantNode{Value: new(r.functions[i])}}, arguments...)...)
		}
	}
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		callOwn(n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			callOwn(callee.Value, n.Arguments)
		}
	case *ast.IdentifierNode:
		if r.bound[n.Value] || r.callees[n.Location().From] {
			return
		}
		if !slices.Contains(r.fields, n.Value) {
			r.fields = append(r.fields, n.Value)
		}
		call(fieldFunction, &ast.IdentifierNode{Value: "$env"}, &ast.StringNode{Value: n.Value})
	case *ast.BinaryNode:
		if op, ok := operators[n.Operator]; ok {
			call(operatorFunction, &ast.ConstantNode{Value: op}, n.Left, n.Right)
		}
	case *ast.UnaryNode:
		switch n.Operator {
		case "-":
			call(operatorFunction, &ast.ConstantNode{Value: operators["*"]}, &ast.IntegerNode{Value: -1}, n.Node)
		case "!", "not": // a flag that is missing is not set
			n.Node = &ast.BinaryNode{Operator: "??", Left: n.Node, Right: &ast.BoolNode{}}
		}
	}
}

func getField(arguments ...any) (any, error) {
	e, _ := arguments[0].(env)
	name, _ := arguments[1].(string)
	v, _ := e.fields.Lookup(name)
	return v.Any(), nil
}

func callFunction(arguments ...any) (_ any, err error) {
	e, _ := arguments[0].(env)
	f, _ := arguments[1].(*Function)
	values := make([]space.Value, len(arguments)-2)
	for i := range values {
		if values[i], err = space.ValueOf(arguments[i+2]); err != nil {
			return nil, err
		}
	}
	result, err := f.Call(e.ctx, values...)
	return result.Any(), err
}
