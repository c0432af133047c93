package vepl

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

// A node is an expression in the part of Xbase that checks, templates and
// printed lines may use. Its token is its operator, name or literal.
type node struct {
	token
	kind  nodeKind
	args  []*node
	value space.Value
}

type nodeKind uint8

const (
	literalNode nodeKind = iota
	nameNode
	operatorNode
	methodNode // its first argument is the receiver
	ifNode
)

// levels are the binary operators, loosest first.
var levels = [][]string{{"||"}, {"&&"}, {"==", "!=", "===", "!=="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"}}

// block reads braces around one statement.
func (p parser) block() *node {
	p.Expect("{")
	n := p.statement()
	if !p.Accept("}") {
		p.Peek().Failf("a check is one expression; the Java from %s on is not supported", p.Peek())
	}
	return n
}

func (p parser) statement() *node {
	defer p.Nested()()
	at := p.Peek()
	switch {
	case p.At("{"):
		return p.block()
	case p.Accept("if", "("):
		test := p.expression()
		p.Expect(")")
		then := p.statement()
		p.Accept("else") // or the first branch has returned
		return &node{token: at, kind: ifNode, args: []*node{test, then, p.statement()}}
	}
	p.Accept("return")
	n := p.expression()
	p.Accept(";")
	return n
}

func (p parser) expression() *node { return p.binary(0) }

func (p parser) binary(level int) *node {
	if level == len(levels) {
		return p.unary()
	}
	n := p.binary(level + 1)
	if !p.At(levels[level]...) {
		return n
	}
	defer p.Nested()()
	for p.At(levels[level]...) {
		p.Deepen()
		n = &node{token: p.Next(), kind: operatorNode, args: []*node{n, p.binary(level + 1)}}
	}
	return n
}

func (p parser) unary() *node {
	defer p.Nested()()
	if at := p.Peek(); p.Accept("!") {
		return &node{token: at, kind: operatorNode, args: []*node{p.unary()}}
	} else if p.Accept("-") {
		n := p.unary()
		if n.value.IsNumber() {
			return &node{token: at, value: arithmetic('-')(space.Int(0), n.value)}
		}
		return &node{token: at, kind: operatorNode, args: []*node{{token: at, value: space.Int(0)}, n}}
	}
	n := p.operand()
	for p.Accept(".") {
		p.Deepen()
		if n = (&node{token: p.Name("a method's name"), kind: methodNode, args: []*node{n}}); p.At("(") {
			p.List(func() { n.args = append(n.args, p.expression()) })
		}
	}
	return n
}

func (p parser) operand() *node {
	n := &node{token: p.Peek()}
	switch {
	case p.Accept("("):
		n = p.statement()
		p.Expect(")")
	case n.Kind == syntax.Text:
		n.value = space.String(unquote(p.Next()))
	case n.Kind == syntax.Number:
		digits := strings.TrimRight(p.Next().Text, "lL")
		if n.value = plan.Long.Parse(digits); n.value.IsNull() {
			n.value = plan.Double.Parse(strings.TrimRight(digits, "fFdD"))
		}
		if n.value.IsNull() {
			n.Failf("this number is too large")
		}
	case p.At("true", "false"):
		n.value = space.Bool(p.Next().Text == "true")
	case p.Accept("null"):
	case p.At("val", "var", "new", "for", "while", "switch", "try", "throw") || p.Is(p.Ahead(1), "("):
		n.Failf("the Java %s is not supported here", n.token)
	default:
		_ = p.Accept("this", ".") || p.Accept("it", ".")
		n.token, n.kind = p.Name("a value"), nameNode
	}
	return n
}

func unquote(t token) string {
	var b strings.Builder
	for rest := t.Text[1 : len(t.Text)-1]; rest != ""; {
		if strings.HasPrefix(rest, `\'`) || strings.HasPrefix(rest, `\"`) {
			rest = rest[1:]
		}
		r, _, tail, err := strconv.UnquoteChar(rest, 0)
		if err != nil {
			t.Failf("this string has an unknown escape")
		}
		b.WriteRune(r)
		rest = tail
	}
	return b.String()
}

// A resolver returns the place of a name's value in Frame.Row.
type resolver func(name token) int

func (r resolver) condition(n *node) plan.Cond {
	if n == nil {
		return nil
	}
	eval := r.value(n)
	return func(f *plan.Frame) bool { return eval(f).Bool() }
}

func (r resolver) value(n *node) plan.Expr {
	args := make([]plan.Expr, len(n.args))
	var apply func(a, b space.Value) space.Value
	if n.kind == methodNode {
		apply = method(n) // first, so that an unknown one is what is reported
	}
	for i, arg := range n.args {
		args[i] = r.value(arg)
	}
	switch n.kind {
	case literalNode:
		return plan.Constant(n.value)
	case nameNode:
		return plan.Column(r(n.token))
	case ifNode:
		return func(f *plan.Frame) space.Value {
			if args[0](f).Bool() {
				return args[1](f)
			}
			return args[2](f)
		}
	case operatorNode:
		apply = operation(n.Text)
	}
	if len(args) == 1 {
		args = append(args, plan.Constant(space.Value{}))
	}
	return func(f *plan.Frame) space.Value { return apply(args[0](f), args[1](f)) }
}

func operation(operator string) func(a, b space.Value) space.Value {
	switch operator {
	case "!":
		return func(a, _ space.Value) space.Value { return space.Bool(!a.Bool()) }
	case "&&":
		return func(a, b space.Value) space.Value { return space.Bool(a.Bool() && b.Bool()) }
	case "||":
		return func(a, b space.Value) space.Value { return space.Bool(a.Bool() || b.Bool()) }
	case "==", "===", "!=", "!==":
		return func(a, b space.Value) space.Value { return space.Bool(a.Equal(b) == (operator[0] == '=')) }
	case "<", "<=", ">", ">=":
		holds := plan.Orders(operator)
		return func(a, b space.Value) space.Value {
			order, ok := a.Compare(b)
			return space.Bool(ok && holds[order+1])
		}
	default:
		return arithmetic(operator[0])
	}
}

func arithmetic(operator byte) func(a, b space.Value) space.Value {
	whole, fractional := plan.Long.Arithmetic(operator), plan.Double.Arithmetic(operator)
	return func(a, b space.Value) space.Value {
		switch {
		case operator == '+' && (a.Kind() == space.KindString || b.Kind() == space.KindString):
			return space.String(plan.Object.Format(a) + plan.Object.Format(b))
		case a.Kind() == space.KindInt && b.Kind() == space.KindInt:
			return whole(a, b)
		default:
			return fractional(a, b)
		}
	}
}

var (
	textTests = map[string]func(a, b string) bool{
		"startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix, "contains": strings.Contains, "equalsIgnoreCase": strings.EqualFold,
	}
	textProperties = map[string]func(string) space.Value{
		"length":      func(s string) space.Value { return space.Int(int64(utf8.RuneCountInString(s))) },
		"isEmpty":     func(s string) space.Value { return space.Bool(s == "") },
		"empty":       func(s string) space.Value { return space.Bool(s == "") },
		"toLowerCase": func(s string) space.Value { return space.String(strings.ToLower(s)) },
		"toUpperCase": func(s string) space.Value { return space.String(strings.ToUpper(s)) },
		"trim":        func(s string) space.Value { return space.String(strings.TrimSpace(s)) },
	}
)

func method(n *node) func(receiver, argument space.Value) space.Value {
	test, property, arguments := textTests[n.Text], textProperties[n.Text], len(n.args)-1
	if n.Text == "matches" && arguments == 1 {
		re, err := regexp.Compile(`^(?:` + n.args[1].value.Text() + `)$`)
		if err != nil || n.args[1].value.Kind() != space.KindString {
			n.Failf("matches needs a regular expression in RE2 syntax, as a literal")
		}
		test = func(s, _ string) bool { return re.MatchString(s) }
	}
	switch {
	case n.Text == "equals" && arguments == 1:
		return operation("==")
	case test != nil && arguments == 1:
		return func(a, b space.Value) space.Value {
			return space.Bool(a.Kind() == space.KindString && b.Kind() == space.KindString && test(a.Text(), b.Text()))
		}
	case property != nil && arguments == 0:
		return func(a, _ space.Value) space.Value { return property(a.Text()) }
	}
	n.Failf("the Java method %s is not supported", n.Text)
	return nil
}
