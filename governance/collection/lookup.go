package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// An Expr is an expression that can look into collections:
// collection(NAME, KEY) is the item of a map, or nil. A key of several parts is
// a list.
type Expr struct{ compiled *expr.Expr }

// Compile parses an expression.
func Compile(source string) (*Expr, error) {
	compiled, err := expr.Compile(source, expr.Function{Name: "collection", Args: 2, Call: lookUp})
	return &Expr{compiled}, err
}

// Fields returns the names of the fields that the expression reads.
func (e *Expr) Fields() []string { return e.compiled.Fields() }

// A Snapshot evaluates expressions, and looks each item up only once. It is not
// safe for concurrent use.
type Snapshot struct {
	catalog *Catalog
	items   map[[2]string]*Item
	depth   int
	// failure is that of a look-up, whose class an expression's error loses.
	failure error
}

// Snapshot returns a snapshot that has looked nothing up yet.
func (c *Catalog) Snapshot() *Snapshot { return &Snapshot{catalog: c} }

type snapshotKey struct{}

// Eval returns an expression's value for fields.
func (s *Snapshot) Eval(ctx context.Context, e *Expr, fields space.Fields) (space.Value, error) {
	v, err := e.compiled.EvalContext(context.WithValue(ctx, snapshotKey{}, s), fields)
	if s.failure != nil {
		err, s.failure = s.failure, nil
	}
	return v, err
}

// Holds evaluates a condition.
func (s *Snapshot) Holds(ctx context.Context, e *Expr, fields space.Fields) (bool, error) {
	v, err := s.Eval(ctx, e, fields)
	if err == nil && v.Kind() != space.KindBool {
		err = fmt.Errorf("%q gives %.40s, not true or false", e.compiled, v)
	}
	return v.Bool(), err
}

func lookUp(ctx context.Context, arguments ...space.Value) (space.Value, error) {
	s, _ := ctx.Value(snapshotKey{}).(*Snapshot)
	item, err := s.find(ctx, arguments[0].Text(), arguments[1:])
	if s.failure = err; item == nil {
		return space.Value{}, err
	}
	return space.Map(item.Fields), nil
}

// find returns the item of a map, or nil.
func (s *Snapshot) find(ctx context.Context, name string, parts []space.Value) (*Item, error) {
	v, err := s.catalog.view(name)
	if err != nil {
		return nil, err
	}
	if len(v.stored.Key) > 1 && len(parts) == 1 && parts[0].Kind() == space.KindList {
		parts = slices.Collect(parts[0].Items())
	}
	if want := len(v.stored.Key); want == 0 {
		return nil, space.ErrInvalid.Errorf("collection %s is a list, so it has no keys", name)
	} else if len(parts) != want {
		return nil, space.ErrInvalid.Errorf("a key of collection %s has %d parts, not %d", name, want, len(parts))
	}
	key, ok := Key(parts...)
	if item, known := s.items[[2]string{name, key}]; known || !ok {
		return item, nil
	}
	t := v.template()
	t.Unique = key
	reply, err := space.Do(ctx, s.catalog.space, space.ReadOp{Search: space.Find(t, 1)})
	if err != nil {
		return nil, explain(v, err)
	}
	var item *Item
	for _, e := range reply.Last().Entries {
		stored := itemOf(&e)
		if member, err := s.admits(ctx, v, stored.Fields); err != nil {
			return nil, err
		} else if member {
			item = &stored
		}
	}
	if s.items == nil {
		s.items = map[[2]string]*Item{}
	}
	s.items[[2]string{name, key}] = item
	return item, nil
}

// admits reports whether an item of the stored collection is in the view.
func (s *Snapshot) admits(ctx context.Context, v *view, fields space.Fields) (bool, error) {
	s.depth++
	defer func() { s.depth-- }()
	if s.depth > maxDerivation {
		return false, space.ErrInvalid.Errorf("the conditions on collection %s look each other up without end", v.stored.Name)
	}
	for _, where := range v.where {
		if holds, err := s.Holds(ctx, where, fields); err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

// explain names the grant that a refused read needs.
func explain(v *view, err error) error {
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("the token lacks the grant read:collection/%s", v.stored.Name)
	}
	return err
}
