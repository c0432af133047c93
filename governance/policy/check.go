package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Decision is the outcome of a check.
type Decision struct {
	Allowed bool `json:"allowed"`
	// Policy names the policy that denied, and Message says why.
	Policy  string `json:"policy,omitempty"`
	Message string `json:"message,omitempty"`
	// Limited is set if the denial is for coming too soon after another.
	Limited bool `json:"limited,omitempty"`
	// Err is set if the denial is because the check could not be evaluated.
	// Message then repeats it, so it is not for the eyes of whoever is denied.
	Err error `json:"-"`
}

func undecided(policy string, err error) Decision {
	return Decision{Policy: policy, Message: "the check could not be evaluated: " + err.Error(), Err: err}
}

// Check applies the deployed policies to an entry, which is not written. They
// run by the name of their deployment, and then in the order of its descriptor.
// The first to deny decides; limits come after all conditions.
func Check(ctx context.Context, s space.Space, typeName string, fields space.Fields) Decision {
	return (&Checker{Space: s}).Check(ctx, typeName, fields)
}

// List returns the deployed policies, in the order in which they run. Like a
// check, it needs the grant read:policy/*.
func List(ctx context.Context, s space.Space) ([]Policy, error) {
	found, err := space.ReadAll[Policy](ctx, s)
	if errors.Is(err, space.ErrDenied) {
		return nil, space.ErrDenied.Errorf("the token lacks the grant read:policy/*")
	}
	policies := make([]Policy, len(found))
	for i := range found {
		policies[i] = found[i].Value
	}
	slices.SortFunc(policies, func(a, b Policy) int { return cmp.Or(strings.Compare(a.Deployment, b.Deployment), a.Order-b.Order) })
	return policies, err
}

// A Checker is Check for a caller that makes many. It is safe for concurrent
// use.
type Checker struct {
	Space space.Space
	// Refresh is how long it goes on using the policies that it has read, and so
	// how late a deployment may take effect. Collections are never cached.
	Refresh time.Duration

	book atomic.Pointer[book]
}

// Check is the function Check, with the checker's policies.
func (c *Checker) Check(ctx context.Context, typeName string, fields space.Fields) Decision {
	b, err := c.current(ctx)
	if err = cmp.Or(space.CheckTypeName(typeName), err); err != nil {
		return undecided("", err)
	}
	var marks []space.Op
	var limiting []*rule
	snapshot := b.collections.Snapshot()
	for _, r := range b.rules {
		if !b.covers(r.For, typeName) {
			continue
		}
		switch denied, mark, err := r.apply(ctx, snapshot, fields); {
		case err != nil:
			return undecided(r.Name, err)
		case denied:
			return Decision{Policy: r.Name, Message: cmp.Or(r.Message, "denied by policy "+r.Name)}
		case mark != nil:
			marks, limiting = append(marks, mark), append(limiting, r)
		}
	}
	if len(marks) == 0 {
		return Decision{Allowed: true}
	}
	if _, err = space.Do(ctx, space.OnPlatform(c.Space), marks...); err == nil {
		return Decision{Allowed: true}
	}
	switch r := limiting[min(space.AsError(err).Op, len(limiting)-1)]; {
	case errors.Is(err, space.ErrExists):
		return Decision{Policy: r.Name, Limited: true, Message: cmp.Or(r.Message, fmt.Sprintf("policy %s allows one in %s", r.Name, r.Limit.Every))}
	case errors.Is(err, space.ErrDenied):
		return undecided(r.Name, space.ErrDenied.Errorf("the token lacks the grant write:policy/%s", r.Name))
	default:
		return undecided(r.Name, err)
	}
}

// current returns a book that is fresh enough. While one caller reads the next,
// the others go on with the last, for up to another Refresh.
func (c *Checker) current(ctx context.Context) (*book, error) {
	last := c.book.Load()
	if last != nil {
		if age := time.Since(last.read); age < c.Refresh || age < 2*c.Refresh && last.renewing.Swap(true) {
			return last, nil
		}
	}
	next, err := readBook(ctx, c.Space)
	if err == nil {
		c.book.Store(next)
	}
	return next, err
}

// A book is the compiled policies, and what they refer to.
type book struct {
	read        time.Time
	renewing    atomic.Bool
	rules       []*rule
	supertypes  map[string]string
	collections *collection.Catalog
}

func readBook(ctx context.Context, s space.Space) (*book, error) {
	b := &book{read: time.Now(), supertypes: map[string]string{}}
	policies, err := List(ctx, s)
	if err != nil || len(policies) == 0 {
		return b, err
	}
	for _, p := range policies {
		b.rules = append(b.rules, compile(p))
	}
	subtypes, err := space.ReadAll[space.Type](ctx, s, space.Gt("extends", ""))
	if err != nil {
		return nil, err
	}
	for _, t := range subtypes {
		b.supertypes[t.Value.Name] = t.Value.Extends
	}
	b.collections, err = collection.Load(ctx, s)
	return b, err
}

// covers reports whether a type is one of types, or a subtype of one.
func (b *book) covers(types []string, typeName string) bool {
	for depth := 0; typeName != "" && depth <= len(b.supertypes); depth++ {
		if slices.Contains(types, typeName) {
			return true
		}
		typeName = b.supertypes[typeName]
	}
	return false
}

// A rule is a compiled policy.
type rule struct {
	Policy
	when, deny *collection.Expr
	by         []*collection.Expr
	err        error
}

func compile(p Policy) *rule {
	r := &rule{Policy: p}
	optional := func(source string) *collection.Expr {
		if source == "" {
			return nil
		}
		compiled, err := collection.Compile(source)
		r.err = cmp.Or(r.err, err)
		return compiled
	}
	if r.when, r.deny = optional(p.When), optional(p.Deny); p.Limit != nil {
		for _, by := range p.Limit.By {
			r.by = append(r.by, optional(by))
		}
	}
	return r
}

// apply evaluates the rule. If it has a limit, mark is the write that an entry
// must get through to pass.
func (r *rule) apply(ctx context.Context, snapshot *collection.Snapshot, fields space.Fields) (denied bool, mark space.Op, err error) {
	if r.err != nil {
		return false, nil, r.err
	}
	if r.when != nil {
		if applies, err := snapshot.Holds(ctx, r.when, fields); err != nil || !applies {
			return false, nil, err
		}
	}
	if r.deny != nil {
		denied, err = snapshot.Holds(ctx, r.deny, fields)
	}
	if denied || err != nil || r.Limit == nil {
		return denied, nil, err
	}
	parts := []space.Value{space.String(r.Deployment)}
	for i, by := range r.by {
		part, err := snapshot.Eval(ctx, by, fields)
		if err != nil {
			return false, nil, err
		} else if part.IsNull() {
			return false, nil, space.ErrInvalid.Errorf("the limit is by %s, which is missing", r.Limit.By[i])
		}
		parts = append(parts, part)
	}
	key, _ := collection.Key(parts...)
	return false, space.WriteOp{Type: r.EntryType() + "/" + r.Name, Unique: key, TTL: time.Duration(r.Limit.Every)}, nil
}
