package collection

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// maxDerivation limits the parents of a derived collection, and how deeply
// look-ups may lead to further look-ups.
const maxDerivation = 16

// A Catalog is the definitions of the collections as they were when it was
// made. The items that it reads are always current. It is safe for concurrent
// use.
type Catalog struct {
	space       space.Space
	definitions map[string]Definition
	views       sync.Map // of *view, by name
}

// Load reads the catalog, for a token that may read some collection, or the policies.
func Load(ctx context.Context, s space.Space) (*Catalog, error) {
	found, err := space.ReadAll[Definition](ctx, s)
	if errors.Is(err, space.ErrDenied) {
		return nil, space.ErrDenied.Errorf("the token lacks a grant on any collection, such as read:collection/NAME")
	} else if err != nil {
		return nil, err
	}
	c := &Catalog{space: s, definitions: make(map[string]Definition, len(found))}
	for _, item := range found {
		c.definitions[item.Value.Name] = item.Value
	}
	return c, nil
}

// A view is a stored collection, and the conditions that narrow it.
type view struct {
	stored Definition
	where  []*Expr
}

func (c *Catalog) view(name string) (*view, error) {
	if cached, ok := c.views.Load(name); ok {
		v, _ := cached.(*view)
		return v, nil
	}
	v := new(view)
	for next := name; ; next = v.stored.Parent {
		var ok bool
		if v.stored, ok = c.definitions[next]; !ok {
			return nil, c.errUnknown(next)
		} else if v.stored.Parent == "" {
			break
		} else if len(v.where) == maxDerivation {
			return nil, space.ErrInvalid.Errorf("collection %s derives from itself, or through more than %d parents", name, maxDerivation)
		}
		where, err := Compile(v.stored.Where)
		if err != nil {
			return nil, err
		}
		v.where = append(v.where, where)
	}
	slices.Reverse(v.where) // a child's condition may rely on its parent's
	c.views.Store(name, v)
	return v, nil
}

func (c *Catalog) errUnknown(name string) error {
	if len(c.definitions) == 0 {
		return space.ErrNotFound.Errorf("there is no collection %.80q: none is deployed", name)
	}
	return space.ErrNotFound.Errorf("there is no collection %.80q; %s", name, descriptor.Suggest(name, slices.Sorted(maps.Keys(c.definitions))))
}

// narrowed is view with one more condition, unless that is empty.
func (c *Catalog) narrowed(name, where string) (*view, error) {
	v, err := c.view(name)
	if err != nil || where == "" {
		return v, err
	}
	condition, err := Compile(where)
	if err != nil {
		return nil, space.ErrInvalid.Errorf("%v", err)
	}
	return &view{v.stored, append(slices.Clip(v.where), condition)}, nil
}

func (v *view) template() space.Template { return space.Match(itemType(v.stored.Name)) }
