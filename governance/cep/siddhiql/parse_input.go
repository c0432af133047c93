package siddhiql

import (
	"math"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
)

// input reads what follows "from".
func (p *parser) input(q *query) {
	if p.Is(p.Peek(), "(") && p.Is(p.Ahead(1), "from") {
		p.Peek().Failf("a query within a query is not supported: insert its rows into a stream")
	} else if p.startsPattern() {
		var separator token
		q.pattern = p.run(&separator)
		if q.strict = separator.Text == ","; p.Accept("within") {
			q.within = p.span()
		}
		return
	}
	q.sources = []*source{p.joinSide()}
	switch {
	case p.Accept("left"):
		q.outer = [2]bool{true, false}
	case p.Accept("right"):
		q.outer = [2]bool{false, true}
	case p.Accept("full") || p.At("outer"):
		q.outer = [2]bool{true, true}
	case !p.Accept("inner") && !p.At("join"):
		return
	}
	p.Accept("outer")
	p.Expect("join")
	if q.sources = append(q.sources, p.joinSide()); p.Accept("on") {
		q.on = p.expression()
	}
	if p.At("within", "per") {
		p.Peek().Failf("%s is not supported in a join, as aggregations are not", p.Peek().Text)
	}
}

// startsPattern looks ahead for anything that only a pattern has.
func (p *parser) startsPattern() bool {
	if p.At("every", "not", "(") {
		return true
	}
	for i, depth := 1, 0; ; i++ {
		switch t := p.Ahead(i); {
		case p.Is(t, "[", "("):
			depth++
		case p.Is(t, "]", ")"):
			depth--
		case t.Kind == syntax.End, depth == 0 && p.Is(t, ";", "select", "insert", "update", "delete", "output", "join", "group", "having"):
			return false
		case depth == 0 && p.Is(t, "=", "->", ",", "and", "or", "<", "+", "*", "?"):
			return true
		}
	}
}

func (p *parser) joinSide() *source {
	s := p.source()
	if p.Accept("as") {
		s.alias = p.Name("a name")
	}
	s.unidirectional = p.Accept("unidirectional")
	return s
}

func (p *parser) streamName() token {
	if p.At("!") {
		p.Peek().Failf("fault streams are not supported")
	}
	inner := p.Accept("#")
	name := p.Name("a stream's name")
	if inner {
		name.Text = "#" + name.Text
	}
	return name
}

func (p *parser) source() *source {
	s := &source{name: p.streamName()}
	for filters := &s.before; ; {
		switch at := p.Peek(); {
		case p.Accept("[") || p.Accept("#", "["):
			*filters = append(*filters, p.expression())
			p.Expect("]")
		case p.Accept("#", "window", "."):
			if s.window != nil {
				at.Failf("a stream can have only one window")
			}
			s.window, filters = p.call(), &s.after
		case p.Accept("#"):
			name := p.Name(`"window"`).Text
			if p.Accept(":") {
				name += ":" + p.Name("a name").Text
			}
			at.Failf("the stream function #%s is not supported", name)
		default:
			return s
		}
	}
}

// run reads elements joined by "->" or by ",", whichever comes first.
func (p *parser) run(separator *token) *element {
	defer p.Nested()()
	e := &element{at: p.Peek()}
	for {
		if e.run = append(e.run, p.element(separator)); !p.At("->", ",") {
			return e
		} else if separator.Text != "" && !p.At(separator.Text) {
			p.Peek().Failf(`steps are joined by "->" in a pattern and by "," in a sequence, but not by both`)
		}
		*separator = p.Next()
	}
}

func (p *parser) element(separator *token) *element {
	at, every := p.Peek(), p.Accept("every")
	if p.Accept("(") {
		e := p.run(separator)
		if p.At("within") {
			p.Peek().Failf("within applies to the whole pattern: put it at the end, outside the parentheses")
		}
		p.Expect(")")
		e.at, e.every = at, every
		return e
	}
	e := &element{at: at, every: every, legs: []leg{p.leg()}, min: 1, max: 1}
	if p.At("and", "or") {
		e.or = p.Is(p.Next(), "or")
		if e.legs = append(e.legs, p.leg()); p.At("and", "or") {
			p.Peek().Failf("a step can join only two events with and or or")
		}
	} else if !e.legs[0].absent {
		p.repeats(e)
	}
	return e
}

func (p *parser) leg() leg {
	var alias token
	absent := p.Accept("not")
	if !absent && p.Is(p.Ahead(1), "=") {
		alias = p.Name("a name")
		p.Next()
	}
	l := leg{source: p.source(), absent: absent}
	if l.alias = alias; l.window != nil {
		l.window.Failf("a pattern's events cannot have a window; use within")
	}
	if at := p.Peek(); absent && p.Accept("for") {
		if l.span = p.span(); l.span == 0 {
			at.Failf("an absence must last more than zero")
		}
	}
	return l
}

func (p *parser) repeats(e *element) {
	switch at := p.Peek(); {
	case p.Accept("+"):
		e.max = math.MaxInt
	case p.Accept("*"):
		e.min, e.max = 0, math.MaxInt
	case p.Accept("?"):
		e.min = 0
	case p.Accept("<"):
		if e.min = 0; !p.At(":") {
			e.min = p.count()
		}
		if e.max = e.min; p.Accept(":") {
			if e.max = math.MaxInt; !p.At(">") {
				e.max = p.count()
			}
		}
		if p.Expect(">"); e.max < max(e.min, 1) {
			at.Failf("no number of events fits this count")
		}
	}
}
