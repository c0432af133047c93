package siddhiql

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
)

var language = syntax.NewLanguage(syntax.Lexicon{
	Comment:  `--[^\r\n]*`,
	Escaped:  "`[^`\n]+`",
	Number:   `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:[lLfFdD]\b)?`,
	Text:     `"""(?s:.*?)"""|'[^'\n]*'|"[^"\n]*"`,
	Symbol:   `->|[<>=!]=`,
	FoldCase: true,
})

var typeNames = map[string]plan.Type{
	"int": plan.Int, "long": plan.Long, "float": plan.Float, "double": plan.Double,
	"bool": plan.Bool, "string": plan.String, "object": plan.Object,
}

// maxAttributes limits a stream or a table.
const maxAttributes = 1024

type parser struct {
	*syntax.Cursor
	app app
}

func parse(file, text string) *app {
	p := &parser{Cursor: language.Scan(file, text)}
	for p.Peek().Kind != syntax.End {
		if p.Accept(";") {
			continue
		}
		switch notes := p.annotations(); {
		case p.Accept("define"):
			p.definition(notes)
		case p.Accept("partition"):
			p.partition()
		case p.At("from"):
			p.query(notes, nil)
		case p.Peek().Kind != syntax.End:
			p.Expected(`"define", "from" or "partition"`)
		}
		if p.Peek().Kind != syntax.End && !p.At("@", "define", "from", "partition") {
			p.Expect(";")
		}
	}
	if len(p.app.queries) == 0 {
		p.Peek().Failf("the file has no query")
	}
	return &p.app
}

// notes are what annotations say.
type notes struct {
	name       string
	primaryKey []token
}

func (p *parser) annotations() (n notes) {
	for p.At("@") {
		at, name := p.Next(), p.Name("an annotation's name").Text
		if p.Accept(":") {
			name += ":" + p.Name("an annotation's name").Text
		}
		kind := strings.ToLower(name)
		switch kind {
		case "info", "primarykey", "index", "app:name", "app:description", "app:playback", "plan:name", "plan:description", "plan:playback":
		case "source", "sink", "map":
			at.Failf("@%s is not supported: a stream is the entries of its name, so write and take those instead", name)
		default:
			at.Failf("@%s is not supported", name)
		}
		if !p.At("(") {
			continue
		}
		p.List(func() {
			key := p.Peek()
			if key.Kind != syntax.Text {
				for p.Name("a name or a string"); p.Accept(".") || p.Accept("-"); {
					p.Name("a name")
				}
				p.Expect("=")
			}
			switch value := p.text(); {
			case strings.HasSuffix(kind, "playback"):
				key.Failf("the options of @%s are not supported; set the rule's clock in its descriptor", name)
			case kind == "primarykey":
				n.primaryKey = append(n.primaryKey, value)
			case kind == "info" && (key.Kind == syntax.Text || p.Is(key, "name")):
				n.name = value.Text
			}
		})
	}
	return n
}

// text consumes a string, and returns it without its quotes.
func (p *parser) text() token {
	if p.Peek().Kind != syntax.Text {
		p.Expected("a string")
	}
	t, quotes := p.Next(), 1
	if strings.HasPrefix(t.Text, `"""`) {
		quotes = 3
	}
	t.Text = t.Text[quotes : len(t.Text)-quotes]
	return t
}

func (p *parser) definition(n notes) {
	if p.At("window", "trigger", "function", "aggregation") {
		p.Peek().Failf("define %s is not supported", strings.ToLower(p.Peek().Text))
	}
	d := definition{isTable: p.Accept("table"), primaryKey: n.primaryKey}
	if !d.isTable && !p.Accept("stream") {
		p.Expected(`"stream" or "table"`)
	}
	if d.name = p.Name("a name"); !d.isTable && len(d.primaryKey) > 0 {
		d.name.Failf("only a table has a primary key")
	}
	p.List(func() {
		name := p.Name("an attribute's name")
		t, known := typeNames[strings.ToLower(p.Peek().Text)]
		if !known || p.Peek().Kind != syntax.Word {
			p.Expected("a type: string, int, long, float, double, bool or object")
		}
		p.Next()
		d.attributes = addAttribute(d.attributes, name, t)
	})
	p.app.definitions = append(p.app.definitions, d)
}

func addAttribute(attributes []plan.Attribute, name token, t plan.Type) []plan.Attribute {
	if columnOf(attributes, name.Text) >= 0 {
		name.Failf("there are two attributes named %s", name.Text)
	} else if len(attributes) == maxAttributes {
		name.Failf("there are more attributes than the limit of %d", maxAttributes)
	}
	return append(attributes, plan.Attribute{Name: name.Text, Type: t})
}

func columnOf(attributes []plan.Attribute, name string) int {
	return slices.IndexFunc(attributes, func(a plan.Attribute) bool { return a.Name == name })
}

func (p *parser) partition() {
	part, mark := &partition{}, p.Mark()
	p.Expect("with")
	p.List(func() {
		key := partitionKey{values: []*node{p.expression()}}
		for p.Accept("as") {
			if key.labels = append(key.labels, p.text().Text); !p.Accept("or") {
				break
			}
			if key.values = append(key.values, p.expression()); !p.At("as") {
				p.Expect("as")
			}
		}
		p.Expect("of")
		key.stream = p.Name("a stream's name")
		part.keys = append(part.keys, key)
	})
	if part.text = p.Since(mark); len(part.keys) == 0 {
		p.Peek().Failf("a partition needs a key, as in: partition with (id of Orders)")
	}
	for p.Expect("begin"); !p.Accept("end"); {
		if !p.Accept(";") {
			p.query(p.annotations(), part)
		}
	}
}

func (p *parser) query(n notes, part *partition) {
	q, mark := &query{at: p.Peek(), name: n.name, partition: part, within: -1}, p.Mark()
	if p.Expect("from"); len(n.primaryKey) > 0 {
		q.at.Failf("only a table has a primary key")
	}
	p.input(q)
	selects := p.Accept("select")
	if selects {
		p.columns(q)
	}
	p.clauses(q)
	p.output(q)
	if !selects && q.action == insert && p.Peek().Kind != syntax.End && !p.At(";", "@", "end", "from", "define", "partition") {
		q.older = true
		p.columns(q)
		p.clauses(q)
	}
	q.text = p.Since(mark)
	p.app.queries = append(p.app.queries, q)
}

func (p *parser) columns(q *query) {
	if p.Accept("*") {
		return
	}
	for more := true; more; more = p.Accept(",") {
		start := p.Peek()
		c := column{value: p.expression()}
		if p.Accept("as") {
			c.name = p.Name("a name")
		} else if c.name = c.value.token; c.value.kind != attributeNode {
			start.Failf("this column needs a name: add `as NAME`")
		}
		q.columns = append(q.columns, c)
	}
}

// clauses reads what may follow the columns.
func (p *parser) clauses(q *query) {
	if p.Accept("group") {
		p.Expect("by")
		for more := true; more; more = p.Accept(",") {
			q.groupBy = append(q.groupBy, p.expression())
		}
	}
	if p.Accept("having") {
		q.having = p.expression()
	}
	if p.Accept("order") {
		p.Expect("by")
		for more := true; more; more = p.Accept(",") {
			attribute := p.attribute()
			q.orderBy = append(q.orderBy, order{attribute, !p.Accept("asc") && p.Accept("desc")})
		}
	}
	if p.Accept("limit") {
		if q.limit = p.count(); q.limit == 0 {
			q.limit = -1
		}
	}
	if p.Accept("offset") {
		q.offset = p.count()
	}
	if p.Accept("output") {
		p.rate(q)
	}
}

func (p *parser) rate(q *query) {
	q.rate.Keep = plan.KeepAll
	switch {
	case p.Accept("first"):
		q.rate.Keep = plan.KeepFirst
	case p.Accept("last"):
		q.rate.Keep = plan.KeepLast
	case p.Accept("snapshot"):
		q.rate.Keep = plan.KeepLatest
	default:
		p.Accept("all")
	}
	p.Expect("every")
	at := p.Peek()
	if q.rate.Keep != plan.KeepLatest && p.Is(p.Ahead(1), "events") {
		q.rate.Events = int64(p.count())
		p.Next()
	} else {
		q.rate.Period = p.span()
	}
	if q.rate.Events+q.rate.Period == 0 {
		at.Failf("the rate must be more than zero")
	}
}

func (p *parser) output(q *query) {
	q.current = true
	switch {
	case p.Accept("insert"):
		if !p.At("into") {
			p.eventKinds(q)
		}
		p.Expect("into")
	case p.Accept("update", "or", "insert", "into"):
		q.action = updateOrInsert
	case p.Accept("update"):
		q.action = update
	case p.Accept("delete"):
		q.action = remove
	case p.At("return"):
		p.Peek().Failf("return is not supported: insert the rows into a stream")
	default:
		p.Expected(`"insert into", "update" or "delete"`)
	}
	if q.target = p.streamName(); p.Accept("for") {
		p.eventKinds(q)
	}
	if q.action == insert {
		return
	}
	for more := q.action != remove && p.Accept("set"); more; more = p.Accept(",") {
		target := p.attribute()
		p.Expect("=")
		q.set = append(q.set, assignment{target, p.expression()})
	}
	if p.Accept("on") {
		q.where = p.expression()
	} else if q.action != remove {
		p.Expect("on")
	}
}

func (p *parser) eventKinds(q *query) {
	switch {
	case p.Accept("all"):
		q.expired = true
	case p.Accept("expired"):
		q.current, q.expired = false, true
	case !p.Accept("current") && !p.At("events"):
		p.Expected(`"into", or "current", "expired" or "all events"`)
	}
	p.Accept("-") // as the older language has it
	p.Expect("events")
}
