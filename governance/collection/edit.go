package collection

import (
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// The names that expressions see besides an entry's fields.
const (
	typeField = "_type"
	oldField  = "old"
)

func optionalExpr(source string) (*expr.Expr, error) {
	if source == "" {
		return nil, nil
	}
	return expr.Compile(source)
}

// A compiler compiles a definition's expressions. It keeps the first error, and
// the names that they read.
type compiler struct {
	err   error
	reads map[string]bool
}

func (c *compiler) expr(source string) *expr.Expr {
	compiled, err := optionalExpr(source)
	if c.err == nil {
		c.err = err
	}
	if compiled != nil {
		for _, name := range compiled.Fields() {
			c.reads[name] = true
		}
	}
	return compiled
}

func (c *compiler) exprs(sources []string) (compiled []*expr.Expr) {
	for _, source := range sources {
		compiled = append(compiled, c.expr(source))
	}
	return compiled
}

func (c *compiler) edit(e Edit) editor {
	compiled := editor{Edit: e, remove: c.expr(e.Remove)}
	for _, assignment := range e.Set {
		compiled.values = append(compiled.values, c.expr(assignment.Expr))
	}
	return compiled
}

// An editor is a compiled Edit.
type editor struct {
	Edit
	values []*expr.Expr
	remove *expr.Expr
}

// apply returns the edited item, and whether it is to be removed. Expressions
// also see extra, which is not stored.
func (e *editor) apply(item, extra space.Fields) (_ space.Fields, remove bool, err error) {
	for i, value := range e.values {
		v, err := value.Eval(item.Merge(extra))
		if err != nil {
			return item, false, fmt.Errorf("setting %s: %w", e.Set[i].Field, err)
		}
		item = item.With(e.Set[i].Field, v)
	}
	if e.remove != nil {
		if remove, err = e.remove.Holds(item.Merge(extra)); err != nil {
			return item, false, err
		}
	}
	return item, remove, nil
}

func evalAll(exprs []*expr.Expr, fields space.Fields) (values []space.Value, err error) {
	values = make([]space.Value, len(exprs))
	for i, e := range exprs {
		if e == nil {
			values[i] = space.Bool(true) // what count() counts
		} else if values[i], err = e.Eval(fields); err != nil {
			return nil, err
		}
	}
	return values, nil
}
