// Package policy decides, in the caller's goroutine, whether a thing may go
// ahead.
//
// A policy is a condition on an entry that has not been written, such as a
// request that has just arrived. It can look into collections, which is how
// the results of asynchronous analysis are enforced, and it can limit how
// often each caller passes. A check that cannot be evaluated denies.
package policy

import (
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A Policy denies the entries for which Deny holds, and those over its Limit.
type Policy struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	// Order is its place among its deployment's policies.
	Order int `json:"order"`
	// For lists the types that it applies to, with their subtypes. When, if
	// set, narrows that.
	For     []string `json:"for"`
	When    string   `json:"when,omitempty"`
	Deny    string   `json:"deny,omitempty"`
	Limit   *Limit   `json:"limit,omitempty"`
	Message string   `json:"message,omitempty"`
}

// EntryType implements space.Typed.
func (Policy) EntryType() string { return "space.Policy" }

// A Limit allows one entry in Every for each value of the expressions By, over
// the whole cluster. Entries that are denied do not count.
type Limit struct {
	By    []string       `json:"by"`
	Every space.Duration `json:"every"`
}

// Section returns the policies section of a descriptor.
func Section() descriptor.Section {
	return descriptor.Section{Key: "policies", Compile: compileSection}
}

func compileSection(d *descriptor.Doc, section *descriptor.Node) {
	order := 0
	for name, n := range section.Pairs() {
		order++
		n.Allow("for", "when", "deny", "limit", "message")
		p := Policy{Name: name.Name(), Deployment: d.Plan.Name, Order: order, Message: n.Get("message").Text()}
		for _, typeName := range n.Need("for").Items() {
			p.For = append(p.For, typeName.TypeName())
		}
		p.When, p.Deny = p.expr(d, n.Get("when")), p.expr(d, n.Get("deny"))
		if limit := n.Get("limit").Allow("by", "every"); limit != nil {
			p.Limit = &Limit{Every: space.Duration(limit.Need("every").Duration())}
			for _, by := range limit.Get("by").Items() {
				p.Limit.By = append(p.Limit.By, p.expr(d, by))
			}
		}
		if len(p.For) == 0 {
			name.Errorf("policy %s needs a type to be for", p.Name)
		} else if p.Deny == "" && p.Limit == nil {
			name.Errorf("policy %s needs the key \"deny\" or \"limit\"", p.Name)
		}
		name.Check(grid.Declare(&d.Plan, p.Name, p))
	}
}

// expr returns an expression, once checked.
func (p *Policy) expr(d *descriptor.Doc, n *descriptor.Node) string {
	if n == nil {
		return ""
	}
	compiled, err := collection.Compile(n.Text())
	if n.Check(err); err == nil && len(p.For) == 1 {
		for _, field := range compiled.Fields() {
			d.CheckField(n, p.For[0], field)
		}
	}
	return n.Text()
}
