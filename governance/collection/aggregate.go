package collection

import (
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var foldFunctions = []string{"count", "sum", "avg", "min", "max", "first", "last"}

// An interval that reaches one of these limits is closed early, so that its
// items fit in one command.
const (
	maxGroups     = 10_000
	maxGroupBytes = 2 << 20
)

// A group is the fold so far of some entries of the open interval. It is stored
// as an entry, so that the entries themselves need not be kept.
type group struct {
	Owner string
	// Group tells these entries from the worker's progress.
	Group    bool
	By       space.Fields
	Partials []partial

	dirty bool
}

func (group) EntryType() string { return grid.StateEntries }

// A partial is a function's result so far, over N values.
type partial struct {
	N     int64
	Value space.Value
}

// add folds in a value. As in SQL, nulls do not count.
func (p partial) add(function string, v space.Value) (partial, error) {
	if v.IsNull() {
		return p, nil
	}
	switch p.N++; {
	case function == "count":
	case (function == "sum" || function == "avg") && !v.IsNumber():
		return p, fmt.Errorf("%s needs numbers, not %.40s", function, v)
	case p.N == 1 || function == "last":
		p.Value = v
	case function == "sum" || function == "avg":
		a, b := p.Value.Int(), v.Int()
		if p.Value.Kind() == space.KindInt && v.Kind() == space.KindInt && (a+b > a) == (b > 0) {
			p.Value = space.Int(a + b)
		} else {
			p.Value = space.Float(p.Value.Float() + v.Float())
		}
	case function == "min" || function == "max":
		order, ok := v.Compare(p.Value)
		if !ok {
			return p, fmt.Errorf("%s cannot compare %.40s with %.40s", function, v, p.Value)
		} else if (order < 0) == (function == "min") {
			p.Value = v
		}
	}
	return p, nil
}

func (p partial) result(function string) space.Value {
	switch {
	case function == "count":
		return space.Int(p.N)
	case function == "avg" && p.N > 0:
		return space.Float(p.Value.Float() / float64(p.N))
	default:
		return p.Value
	}
}

// size is at least what the group takes as an entry, or as an item.
func (g *group) size() int {
	size := g.By.Size()
	for _, p := range g.Partials {
		size += len(p.Value.AppendEncoded(nil)) + 32
	}
	return size
}

// An aggregator holds the groups of the open interval.
type aggregator struct {
	*Aggregate
	owner  string
	values []*expr.Expr
	groups []*group // in order of appearance
	byKey  map[string]*group
	bytes  int
}

func (c *compiler) aggregator(owner string, a *Aggregate) *aggregator {
	if a == nil {
		return nil
	}
	compiled := &aggregator{Aggregate: a, owner: owner, byKey: map[string]*group{}}
	for _, fold := range a.Folds {
		compiled.values = append(compiled.values, c.expr(fold.Expr))
	}
	return compiled
}

func (a *aggregator) adopt(g *group) {
	a.groups, a.byKey[g.By.String()], a.bytes = append(a.groups, g), g, a.bytes+g.size()
}

// add folds an entry into its group, or else changes nothing.
func (a *aggregator) add(fields space.Fields) error {
	values, err := evalAll(a.values, fields)
	if err != nil {
		return err
	}
	shared := make([]space.Field, len(a.By))
	for i, name := range a.By {
		shared[i] = space.F(name, fields.Get(name))
	}
	next := &group{Owner: a.owner, Group: true, By: space.NewFields(shared...), Partials: make([]partial, len(values)), dirty: true}
	g := a.byKey[next.By.String()]
	if g != nil {
		copy(next.Partials, g.Partials)
	}
	for i, v := range values {
		if next.Partials[i], err = next.Partials[i].add(a.Folds[i].Function, v); err != nil {
			return err
		}
	}
	switch size := next.size(); {
	case size > space.MaxEntrySize/2:
		return space.ErrTooLarge.Errorf("its group would be over the limit of 512 KiB")
	case g == nil:
		a.adopt(next)
	default:
		a.bytes += size - g.size()
		*g = *next
	}
	return nil
}

func (a *aggregator) full() bool { return len(a.groups) >= maxGroups || a.bytes >= maxGroupBytes }

// close returns the items of the interval that began at start, and forgets its
// groups.
func (a *aggregator) close(start space.Instant) []space.Fields {
	items := make([]space.Fields, len(a.groups))
	for i, g := range a.groups {
		results := []space.Field{space.F("timestamp", start.Millis())}
		for j, fold := range a.Folds {
			results = append(results, space.F(fold.Field, g.Partials[j].result(fold.Function)))
		}
		items[i] = g.By.Merge(space.NewFields(results...))
	}
	a.groups, a.bytes = nil, 0
	clear(a.byKey)
	return items
}

// save appends the writes of the groups that have changed.
func (a *aggregator) save(ops []space.Op) ([]space.Op, error) {
	for _, g := range a.groups {
		if !g.dirty {
			continue
		}
		put, err := space.Put(a.owner+"/"+space.Digest(g.By.String()), g)
		if err != nil {
			return nil, err
		}
		ops, g.dirty = append(ops, put), false
	}
	return ops, nil
}

func groupsOf(owner string) []space.Cond {
	return []space.Cond{space.Eq("owner", owner), space.Eq("group", true)}
}

func (a *Aggregate) equal(b *Aggregate) bool {
	return a == b || a != nil && b != nil && a.Every == b.Every && slices.Equal(a.By, b.By) && slices.Equal(a.Folds, b.Folds)
}
