package siddhiql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

// levels are the binary operators, loosest first.
var levels = []struct {
	kind      nodeKind
	operators []string
}{
	{orNode, []string{"or"}},
	{andNode, []string{"and"}},
	{inNode, []string{"in"}},
	{comparisonNode, []string{"==", "!="}},
	{comparisonNode, []string{"<", "<=", ">", ">="}},
	{arithmeticNode, []string{"+", "-"}},
	{arithmeticNode, []string{"*", "/", "%"}},
}

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// units are keyed by their singular. A month and a year are Siddhi's averages.
var units = map[string]int64{
	"millisec": 1, "millisecond": 1, "ms": 1, "sec": second, "second": second, "min": minute, "minute": minute,
	"hour": hour, "day": day, "week": 7 * day, "month": 2_630_000_000, "year": 31_556_900_000,
}

// unitOf returns the unit that a token after a number names, or 0.
func unitOf(t token) int64 {
	if t.Kind != syntax.Word {
		return 0
	}
	name := strings.ToLower(t.Text)
	if slices.Contains([]string{"s", "m", "h", "d"}, name) {
		t.Failf("%s is not a unit of time: write millisec, sec, min, hour or day, as in 1 min", t)
	}
	return max(units[name], units[strings.TrimSuffix(name, "s")])
}

func (p *parser) expression() *node {
	n := p.binary(0)
	if p.At("=") {
		p.Peek().Failf(`expected "==" to compare, not "="`)
	}
	return n
}

func (p *parser) binary(level int) *node {
	if level == len(levels) {
		return p.unary()
	}
	n := p.binary(level + 1)
	if !p.At(levels[level].operators...) {
		return n
	}
	defer p.Nested()()
	for p.At(levels[level].operators...) {
		p.Deepen()
		if n = (&node{token: p.Next(), kind: levels[level].kind, args: []*node{n}}); n.kind == inNode {
			n.token = p.Name("a table's name")
		} else {
			n.args = append(n.args, p.binary(level+1))
		}
	}
	return n
}

func (p *parser) unary() *node {
	defer p.Nested()()
	switch at := p.Peek(); {
	case p.Accept("not"):
		return &node{token: at, kind: notNode, args: []*node{p.unary()}}
	case p.At("-", "+") && p.Ahead(1).Kind != syntax.Number:
		p.Next()
		return &node{token: at, kind: arithmeticNode, args: []*node{{token: at, value: space.Int(0)}, p.unary()}}
	}
	n := p.operand()
	if at := p.Peek(); p.Accept("is") {
		p.Expect("null")
		return &node{token: at, kind: isNullNode, args: []*node{n}}
	}
	return n
}

func (p *parser) operand() *node {
	switch t := p.Peek(); {
	case p.Accept("("):
		n := p.expression()
		p.Expect(")")
		return n
	case t.Kind == syntax.Text:
		return &node{token: t, value: space.String(p.text().Text), typ: plan.String}
	case t.Kind == syntax.Number && unitOf(p.Ahead(1)) != 0:
		return &node{token: t, value: space.Int(p.span()), typ: plan.Long}
	case t.Kind == syntax.Number || p.At("-", "+"):
		return p.number()
	case p.At("true", "false"):
		return &node{token: t, value: space.Bool(p.Is(p.Next(), "true")), typ: plan.Bool}
	case p.At("null"):
		t.Failf("null is not a value; test for it with `is null`")
	case p.At("from", "select", "insert", "having") || t.Kind != syntax.Word && t.Kind != syntax.Escaped && !p.At("#"):
		p.Expected("a value")
	case p.Is(p.Ahead(1), "(", ":"):
		return p.call()
	}
	return p.attribute()
}

func (p *parser) number() *node {
	n, sign := &node{token: p.Peek()}, ""
	if p.At("-", "+") {
		sign = p.Next().Text
	}
	digits := strings.ToLower(p.Next().Text)
	switch suffix := digits[len(digits)-1]; {
	case suffix == 'l':
		n.typ = plan.Long
	case suffix == 'f':
		n.typ = plan.Float
	case suffix == 'd' || strings.ContainsAny(digits, ".e"):
		n.typ = plan.Double
	}
	digits = sign + strings.TrimRight(digits, "lfd")
	if n.value = n.typ.Parse(digits); n.value.IsNull() && n.typ == plan.Int {
		n.typ, n.value = plan.Long, plan.Long.Parse(digits)
	}
	if n.value.IsNull() {
		n.Failf("%.40s is not a %s", digits, n.typ)
	}
	return n
}

// count consumes a whole number.
func (p *parser) count() int {
	n, err := strconv.ParseInt(p.Peek().Text, 10, 32)
	if err != nil || p.Peek().Kind != syntax.Number {
		p.Expected("a whole number")
	}
	p.Next()
	return int(n)
}

// span consumes a length of time, such as 1 min 30 sec.
func (p *parser) span() (total int64) {
	for first := true; first || p.Peek().Kind == syntax.Number; first = false {
		at, n := p.Peek(), int64(p.count())
		unit := unitOf(p.Peek())
		if unit == 0 {
			p.Expected("a unit of time, such as sec or min")
		} else if n > (plan.MaxSpan-total)/unit {
			at.Failf("this length of time is too long")
		}
		p.Next()
		total += n * unit
	}
	return total
}

func (p *parser) call() *node {
	n := &node{token: p.Name("a name"), kind: callNode}
	if p.Accept(":") {
		n.Failf("the extension %s:%s is not supported", n.Text, p.Peek().Text)
	} else if !p.Accept("(", "*", ")") {
		p.List(func() { n.args = append(n.args, p.expression()) })
	}
	return n
}

func (p *parser) attribute() *node {
	n := &node{token: p.streamName(), kind: attributeNode}
	if n.indexed = p.Accept("["); n.indexed {
		if !p.Accept("last") {
			n.index = p.count()
		} else if n.index = -1; p.Accept("-") {
			n.index -= p.count()
		}
		p.Expect("]")
	}
	if p.Accept(".") {
		n.qualifier, n.Text = n.Text, p.Name("an attribute's name").Text
	}
	return n
}
