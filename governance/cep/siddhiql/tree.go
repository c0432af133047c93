package siddhiql

import (
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

type token = syntax.Token

// An app is a file's syntax tree.
type app struct {
	definitions []definition
	queries     []*query
}

type definition struct {
	name       token
	isTable    bool
	attributes []plan.Attribute
	primaryKey []token
}

type partition struct {
	keys []partitionKey
	text string
}

// A partitionKey is a value or, if there are labels, a range for each.
type partitionKey struct {
	stream token
	values []*node
	labels []string
}

type query struct {
	at        token
	name      string
	text      string // without layout or comments
	partition *partition
	// The input is one source, the two of a join, or a pattern.
	sources []*source
	outer   [2]bool
	on      *node
	pattern *element
	strict  bool
	within  int64

	columns []column // none for all
	groupBy []*node
	having  *node
	orderBy []order
	offset  int
	limit   int
	rate    plan.Rate
	// older is set if the columns follow "insert into".
	older bool

	action           action
	target           token
	current, expired bool
	set              []assignment
	where            *node
}

type action uint8

const (
	insert action = iota
	update
	updateOrInsert
	remove
)

type source struct {
	name           token // begins with # for an inner stream
	alias          token
	before, after  []*node // filters, on either side of the window
	window         *node
	unidirectional bool
}

// An element of a pattern is a step with legs, or a run of other elements.
type element struct {
	at       token
	every    bool
	run      []*element
	legs     []leg
	or       bool
	min, max int
}

type leg struct {
	*source
	absent bool
	span   int64
}

type column struct {
	name  token
	value *node
}

type order struct {
	attribute  *node
	descending bool
}

type assignment struct{ column, value *node }

// A node is an expression. Its token is its operator, name or literal.
type node struct {
	token
	kind nodeKind
	args []*node
	// A literal has a value and a type.
	value space.Value
	typ   plan.Type
	// An attribute may have a qualifier. That, or a name alone, may be indexed:
	// from 0 for the first event, or from -1 for the last.
	qualifier string
	indexed   bool
	index     int
}

type nodeKind uint8

const (
	literalNode nodeKind = iota
	attributeNode
	callNode
	arithmeticNode
	comparisonNode
	andNode
	orNode
	notNode
	isNullNode
	inNode // its token names the table
)

// conjuncts returns the conditions that are joined by "and" in the nodes.
func conjuncts(nodes ...*node) (parts []*node) {
	for _, n := range nodes {
		if n != nil && n.kind == andNode {
			parts = append(parts, conjuncts(n.args...)...)
		} else if n != nil {
			parts = append(parts, n)
		}
	}
	return parts
}
