// Package siddhiql compiles SiddhiQL to programs for package cep.
package siddhiql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
)

type app struct {
	Streams []stream `parser:"( @@ ';'? )*"`
	Queries []query  `parser:"( @@ ';'? )+"`
}

type stream struct {
	Name       string   `parser:"'define' 'stream' @Name '('"`
	Attributes []string `parser:"( @Name ('string'|'int'|'long'|'float'|'double'|'bool'|'object') ','? )+ ')'"`
}

type query struct {
	Pos     lexer.Position
	Tokens  []lexer.Token
	From    string        `parser:"'from' @Name"`
	Filters []disjunction `parser:"( '[' @@ ']' )*"`
	Span    int64         `parser:"( '#' 'window' '.' 'time' '(' @Int"`
	Unit    string        `parser:"  @('millisec'|'sec'|'min'|'hour'|'day')? ')' )?"`
	Select  []column      `parser:"'select' @@ ( ',' @@ )*"`
	GroupBy []operand     `parser:"( 'group' 'by' @@ ( ',' @@ )* )?"`
	Having  *disjunction  `parser:"( 'having' @@ )?"`
	Into    string        `parser:"'insert' 'into' @Name"`
}

type column struct {
	Value operand `parser:"@@"`
	Name  string  `parser:"( 'as' @Name )?"`
}

type disjunction struct {
	Any []conjunction `parser:"@@ ( 'or' @@ )*"`
}

type conjunction struct {
	All []comparison `parser:"@@ ( 'and' @@ )*"`
}

type comparison struct {
	Left     operand  `parser:"@@"`
	Operator string   `parser:"( @Operator"`
	Right    *operand `parser:"  @@ )?"`
}

type operand struct {
	Pos      lexer.Position
	Float    *float64     `parser:"  @Float"`
	Int      *int64       `parser:"| @Int"`
	Text     *string      `parser:"| @String"`
	Nested   *disjunction `parser:"| '(' @@ ')'"`
	Name     string       `parser:"| @Name"`
	Call     bool         `parser:"  ( @'('"`
	Argument *operand     `parser:"    @@? ')' )?"`
}

var parser = participle.MustBuild[app](participle.CaseInsensitive("Name"), participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
	{Name: "space", Pattern: `\s+|--.*|/\*(?s:.*?)\*/`},
	{Name: "Float", Pattern: `-?\d+\.\d+`}, {Name: "Int", Pattern: `-?\d+`}, {Name: "String", Pattern: `'[^']*'|"[^"]*"`},
	{Name: "Name", Pattern: `[\pL_][\pL\pN_]*`}, {Name: "Operator", Pattern: `[=!]=|[<>]=?`}, {Name: "Mark", Pattern: `[][(),;#.]`},
})))

var (
	units     = map[string]int64{"": 1, "millisec": 1, "sec": 1000, "min": 60_000, "hour": 3_600_000, "day": 86_400_000}
	operators = map[string][]int{"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
)

// Compile compiles a file's source. Its errors give line and column.
func Compile(file, source string) (*cep.Program, error) {
	parsed, err := parser.ParseString(file, source)
	if err != nil {
		return nil, space.AsError(err)
	}
	p, streams := new(cep.Program), map[string][]string{}
	for _, s := range parsed.Streams {
		streams[s.Name], p.Inputs = s.Attributes, append(p.Inputs, s.Name)
	}
	for i, q := range parsed.Queries {
		c := compiler{attributes: streams[q.From]}
		if c.attributes == nil {
			c.fail(q.Pos, "stream %s is not defined", q.From)
		} else if slices.ContainsFunc(parsed.Queries[:i+1], func(earlier query) bool { return earlier.From == q.Into }) {
			c.fail(q.Pos, "stream %s is read before this query writes it", q.Into)
		}
		if c.compile(&q); c.err != nil {
			return nil, c.err
		}
		streams[q.Into], p.Queries = c.attributes, append(p.Queries, c.query)
		p.Outputs = append(slices.DeleteFunc(p.Outputs, func(name string) bool { return name == q.From || name == q.Into }), q.Into)
	}
	return p, nil
}

type compiler struct {
	query      cep.Query
	attributes []string // in scope
	aggregates bool     // are allowed
	err        error
}

func (c *compiler) fail(at lexer.Position, format string, args ...any) {
	c.err = cmp.Or(c.err, error(space.ErrInvalid.Errorf("%s: %s", at, fmt.Sprintf(format, args...))))
}

func (c *compiler) compile(q *query) {
	c.query = cep.Query{ID: space.Digest(fmt.Sprint(q.Tokens)), From: q.From, Into: q.Into, Window: q.Span * units[strings.ToLower(q.Unit)]}
	for _, filter := range q.Filters {
		c.query.Filters = append(c.query.Filters, c.condition(&filter))
	}
	for _, by := range q.GroupBy {
		c.query.GroupBy = append(c.query.GroupBy, c.operand(&by))
	}
	var selected []string
	c.aggregates = true
	for _, column := range q.Select {
		if column.Name == "" && (column.Value.Name == "" || column.Value.Call) {
			c.fail(column.Value.Pos, "this column needs a name: add `as NAME`")
		}
		name := cmp.Or(column.Name, column.Value.Name)
		selected, c.query.Select = append(selected, name), append(c.query.Select, cep.Column{Name: name, Value: c.operand(&column.Value)})
	}
	if c.attributes, c.aggregates = selected, false; q.Having != nil {
		c.query.Having = c.condition(q.Having)
	}
}

func (c *compiler) condition(d *disjunction) cep.Expr {
	choices := make([][]cep.Expr, len(d.Any))
	for i, choice := range d.Any {
		for _, test := range choice.All {
			choices[i] = append(choices[i], c.comparison(&test))
		}
	}
	return func(fields space.Fields, aggregates []space.Value) space.Value {
		fails := func(test cep.Expr) bool { return !test(fields, aggregates).Bool() }
		return space.Bool(slices.ContainsFunc(choices, func(all []cep.Expr) bool { return !slices.ContainsFunc(all, fails) }))
	}
}

func (c *compiler) comparison(test *comparison) cep.Expr {
	left := c.operand(&test.Left)
	if test.Right == nil {
		return left
	}
	right, orders, ifUnordered := c.operand(test.Right), operators[test.Operator], test.Operator == "!="
	return func(fields space.Fields, aggregates []space.Value) space.Value {
		order, ok := left(fields, aggregates).Compare(right(fields, aggregates))
		return space.Bool(ok && slices.Contains(orders, order) || !ok && ifUnordered)
	}
}

func constant(v space.Value) cep.Expr {
	return func(space.Fields, []space.Value) space.Value { return v }
}

func (c *compiler) operand(o *operand) cep.Expr {
	switch name := o.Name; {
	case o.Float != nil:
		return constant(space.Float(*o.Float))
	case o.Int != nil:
		return constant(space.Int(*o.Int))
	case o.Text != nil:
		return constant(space.String((*o.Text)[1 : len(*o.Text)-1]))
	case o.Nested != nil:
		return c.condition(o.Nested)
	case o.Call:
		return c.aggregate(o)
	case name == "true" || name == "false":
		return constant(space.Bool(name == "true"))
	default:
		if !slices.Contains(c.attributes, name) {
			c.fail(o.Pos, "there is no attribute %s here, only %s", name, strings.Join(c.attributes, ", "))
		}
		return func(fields space.Fields, _ []space.Value) space.Value { return fields.Get(name) }
	}
}

func (c *compiler) aggregate(o *operand) cep.Expr {
	a := cep.Aggregate{Of: aggregators[o.Name], Argument: constant(space.Value{})}
	if a.Of == nil || !c.aggregates {
		c.fail(o.Pos, "there is no function %s here", o.Name)
	} else if o.Argument != nil {
		c.aggregates = false
		a.Argument, c.aggregates = c.operand(o.Argument), true
	}
	i := len(c.query.Aggregates)
	c.query.Aggregates = append(c.query.Aggregates, a)
	return func(_ space.Fields, aggregates []space.Value) space.Value { return aggregates[i] }
}

var aggregators = map[string]func([]space.Value) space.Value{
	"count": func(values []space.Value) space.Value { return space.Int(int64(len(values))) },
	"sum":   func(values []space.Value) space.Value { return fold(values, add) },
	"min":   func(values []space.Value) space.Value { return fold(values, pick(-1)) },
	"max":   func(values []space.Value) space.Value { return fold(values, pick(1)) },
	"avg": func(values []space.Value) space.Value {
		if values = slices.DeleteFunc(slices.Clone(values), space.Value.IsNull); len(values) == 0 {
			return space.Value{}
		}
		return space.Float(fold(values, add).Float() / float64(len(values)))
	},
}

func fold(values []space.Value, combine func(a, b space.Value) space.Value) (result space.Value) {
	for _, v := range values {
		if result.IsNull() {
			result = v
		} else if !v.IsNull() {
			result = combine(result, v)
		}
	}
	return result
}

func add(a, b space.Value) space.Value {
	if a.Kind() == space.KindInt && b.Kind() == space.KindInt {
		return space.Int(a.Int() + b.Int())
	}
	return space.Float(a.Float() + b.Float())
}

func pick(wanted int) func(a, b space.Value) space.Value {
	return func(a, b space.Value) space.Value {
		if order, _ := b.Compare(a); order == wanted {
			return b
		}
		return a
	}
}
