package vepl

import (
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

var language = syntax.NewLanguage(syntax.Lexicon{
	Comment: `//[^\r\n]*`,
	Escaped: `\^[\pL_][\pL\pN_]*`,
	Number:  `\d+(?:\.\d+)?(?:[eE][-+]?\d+)?[lLfFdD]?`,
	Text:    `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`,
	Symbol:  `->|&&|\|\||[=!]==?|[<>]=`,
})

type token = syntax.Token

type kind uint8

const (
	atomicEvent kind = iota
	queryEvent
	complexEvent
	trait
	rule
)

// A declaration is any of a file's named parts.
type declaration struct {
	kind       kind
	name       token
	text       string // without layout or comments
	parameters []parameter
	own        int // how many of them are not its traits'
	traits     []token
	check      *node

	// A query event's template.
	entryType token
	arguments []*node
	lost      bool

	// A complex event's definition.
	pattern *pattern
	context Context

	// A rule's events, and what its action prints.
	events []token
	prints []*node
}

type parameter struct {
	name     token
	typeName string
	fallback space.Value
}

// A pattern is an event with its arguments, or an operator on patterns.
type pattern struct {
	token
	operator  operator
	operands  []*pattern
	arguments []token
	n         int64 // the count of times, or a window's milliseconds
}

type operator uint8

const (
	reference operator = iota
	follows
	either
	both
	negation
	times
	oneOrMore
	zeroOrMore
	window
)

// maxParameters limits an event's parameters, its traits' among them.
const maxParameters = 256

type parser struct{ *syntax.Cursor }

func parse(file, text string) (declarations []*declaration, end token) {
	p := parser{language.Scan(file, text)}
	for p.Peek().Kind != syntax.End {
		d, mark := &declaration{}, p.Mark()
		switch {
		case p.Accept(";"):
			continue
		case p.At("package", "import", "uses"):
			p.header()
			continue
		case p.Accept("atomicEvent") || p.Accept("AtomicEvent"):
			p.atomic(d)
		case p.Accept("queryEvent") || p.Accept("IQPatternEvent") || p.Accept("QueryResultChangeEvent"):
			p.query(d)
		case p.Accept("complexEvent") || p.Accept("ComplexEvent"):
			p.complex(d)
		case p.Accept("trait"):
			p.trait(d)
		case p.Accept("rule") || p.Accept("Rule"):
			p.rule(d)
		default:
			p.Expected("atomicEvent, queryEvent, complexEvent, trait or rule")
		}
		d.text = p.Since(mark)
		declarations = append(declarations, d)
	}
	return declarations, p.Peek()
}

// header skips a package or an import. Those only bring names into scope, and
// a name that this file does not declare is an error where it is used.
func (p parser) header() {
	if p.Next(); p.Accept("-") {
		p.Name(`"queries" or "patterns"`)
	}
	p.qualifiedName("a package's name")
	p.Accept(".", "*")
}

// qualifiedName returns the last part of a name with dots.
func (p parser) qualifiedName(what string) token {
	name := p.Name(what)
	for !p.Is(p.Ahead(1), "*") && p.Accept(".") {
		name = p.Name(what)
	}
	return name
}

func (p parser) heading(d *declaration, k kind) {
	if d.kind, d.name = k, p.Name("a name"); p.At("(") {
		p.List(func() { p.parameter(d) })
	}
	d.own = len(d.parameters)
}

func (p parser) parameter(d *declaration) {
	param := parameter{name: p.Name("a parameter's name")}
	p.Expect(":")
	if param.typeName = p.qualifiedName("a type").Text; p.Accept("=") {
		n := p.unary()
		if n.kind != literalNode {
			n.Failf("a default must be a literal")
		}
		param.fallback = n.value
	}
	if d.parameters = append(d.parameters, param); len(d.parameters) > maxParameters {
		param.name.Failf("there are more parameters than the limit of %d", maxParameters)
	}
}

func (p parser) names(what string) (names []token) {
	for more := true; more; more = p.Accept(",") {
		names = append(names, p.qualifiedName(what))
	}
	return names
}

func (p parser) atomic(d *declaration) {
	if p.heading(d, atomicEvent); p.Accept("with") {
		d.traits = p.names("a trait's name")
	}
	p.body(d)
}

// body reads braces, if there are any, that may hold a check.
func (p parser) body(d *declaration) {
	if !p.Accept("{") {
		return
	} else if p.Accept("check") {
		d.check = p.block()
	}
	if !p.Accept("}") {
		p.Expected(`"check" or "}"`)
	}
}

func (p parser) trait(d *declaration) {
	p.heading(d, trait)
	for p.Expect("{"); !p.Accept("}"); p.Accept(",") {
		p.parameter(d)
	}
}

func (p parser) query(d *declaration) {
	p.heading(d, queryEvent)
	older := p.Accept("{")
	if !older {
		p.Expect("as")
	} else if !p.Accept("queryRef", ":") {
		p.Expect("iqPatternRef", ":")
	}
	if d.entryType = p.qualifiedName("a type of entry"); p.At("(") {
		p.List(func() { d.arguments = append(d.arguments, p.expression()) })
	}
	if !older {
		d.lost = !p.Accept("found") && p.Accept("lost")
		p.body(d)
		return
	}
	if p.Accept("iqChangeType", ":") || p.Accept("resultChangeType", ":") {
		if d.lost = p.Accept("EXISTING_MATCH_LOST"); !d.lost && !p.Accept("NEW_MATCH_FOUND") {
			p.Expected("NEW_MATCH_FOUND or EXISTING_MATCH_LOST")
		}
	}
	p.Expect("}")
}

func (p parser) complex(d *declaration) {
	p.heading(d, complexEvent)
	if p.Expect("{"); !p.Accept("definition", ":") && !p.Accept("as") {
		p.Expected(`"as" or "definition:"`)
	}
	if d.pattern = p.pattern(); p.Accept("context") {
		name := p.Name("a context")
		context, err := ParseContext(name.Text)
		if err != nil {
			name.Failf("%v", err)
		}
		d.context = context
	}
	p.Expect("}")
}

var binaryOperators = map[string]operator{"->": follows, "U": follows, "OR": either, "AND": both}

// pattern reads operands and operators, which group from the left.
func (p parser) pattern() *pattern {
	defer p.Nested()()
	left := p.term()
	for previous := ""; p.At("->", "U", "OR", "AND"); {
		at := p.Next()
		if at.Text == "U" {
			left = &pattern{token: at, operator: oneOrMore, operands: []*pattern{left}}
		}
		if at.Text != previous || at.Text == "U" {
			p.Deepen()
			left = &pattern{token: at, operator: binaryOperators[at.Text], operands: []*pattern{left}}
		}
		left.operands, previous = append(left.operands, p.term()), at.Text
	}
	return left
}

func (p parser) term() *pattern {
	at, negated := p.Peek(), p.Accept("NOT")
	var t *pattern
	if p.Accept("(") {
		t = p.pattern()
		p.Expect(")")
	} else if t = (&pattern{token: p.qualifiedName("an event's name")}); p.At("(") {
		p.List(func() {
			if kind := p.Peek().Kind; kind == syntax.Text || kind == syntax.Number {
				p.Peek().Failf("an argument is a variable or _, never a literal; test values in the event's check")
			}
			t.arguments = append(t.arguments, p.Name("a variable or _"))
		})
	}
	if negated {
		if p.At("{", "[") {
			p.Peek().Failf("what is negated cannot have a count or a window")
		}
		return &pattern{token: at, operator: negation, operands: []*pattern{t}}
	}
	if p.At("{") {
		t = p.multiplicity(t)
	}
	if p.At("[") {
		if t.operator == zeroOrMore {
			p.Peek().Failf("{*} cannot have a window")
		}
		t = &pattern{token: p.Next(), operator: window, operands: []*pattern{t}, n: p.whole(0, "a window in milliseconds")}
		p.Expect("]")
	}
	return t
}

func (p parser) multiplicity(operand *pattern) *pattern {
	t := &pattern{token: p.Next(), operator: times, operands: []*pattern{operand}}
	switch {
	case p.Accept("+"):
		t.operator = oneOrMore
	case p.Accept("*"):
		t.operator = zeroOrMore
	default:
		t.n = p.whole(2, "+, * or a count of at least 2")
	}
	p.Expect("}")
	return t
}

func (p parser) whole(least int64, what string) int64 {
	n, err := strconv.ParseInt(p.Peek().Text, 10, 64)
	if err != nil || n < least || n > plan.MaxSpan {
		p.Expected(what)
	}
	p.Next()
	return n
}

func (p parser) rule(d *declaration) {
	if d.kind, d.name = rule, p.Name("a name"); p.Accept("on") {
		d.events = p.names("an event's name")
		p.action(d)
		return
	} else if !p.Accept("{", "events", ":") {
		p.Expected(`"on" or "{ events:"`)
	}
	if d.events = p.names("an event's name"); p.At("actionHandler") {
		p.Peek().Failf("actionHandler names Java, which is not supported; %s", instead)
	} else if p.Accept("action") {
		p.action(d)
	}
	p.Expect("}")
}

const instead = "a rule that fires writes an entry of its name, for a worker to act on"

func (p parser) action(d *declaration) {
	for p.Expect("{"); !p.Accept("}"); {
		switch at := p.Peek(); {
		case p.Accept(";"):
		case p.Accept("System", ".", "out", ".", "println") || p.Accept("println"):
			line := &node{token: at, value: space.String("")}
			if p.Expect("("); !p.At(")") {
				line = p.expression()
			}
			p.Expect(")")
			d.prints = append(d.prints, line)
		case at.Kind == syntax.End:
			p.Expect("}")
		default:
			at.Failf("the only Java that an action can have is System.out.println, not %s; %s", at, instead)
		}
	}
}

func typeOf(javaType string) plan.Type {
	switch strings.ToLower(javaType) {
	case "string", "char", "character":
		return plan.String
	case "int", "integer", "long", "short", "byte":
		return plan.Long
	case "double", "float":
		return plan.Double
	case "boolean":
		return plan.Bool
	default:
		return plan.Object
	}
}
