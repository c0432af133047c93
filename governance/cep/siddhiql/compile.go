// Package siddhiql compiles SiddhiQL, the language of Siddhi 5, for the cep
// engine. docs/siddhiql.md describes the language and how it differs here.
package siddhiql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

// Compile returns the program of a source text. The file's name is for errors,
// which are of type *cep.SyntaxError.
func Compile(file, text string) (_ *cep.Program, err error) {
	defer syntax.Catch(&err)
	tree := parse(file, text)
	c := &compiler{
		streams: map[streamName]*plan.Stream{}, tables: map[string]*plan.Table{},
		undeclared: map[*plan.Stream]bool{}, repeats: map[string]int{},
	}
	for _, d := range tree.definitions {
		c.define(d)
	}
	for _, q := range tree.queries {
		c.compileQuery(q)
	}
	return cep.NewProgram(&c.plan), nil
}

type compiler struct {
	plan       plan.Plan
	streams    map[streamName]*plan.Stream
	tables     map[string]*plan.Table
	undeclared map[*plan.Stream]bool
	repeats    map[string]int // of each query's ID

	// The query at hand.
	syntax   *query
	current  *plan.Query
	meaning  []string // all that its state depends on
	windowed bool     // its events can leave
	inTable  bool
}

// A streamName has a partition if it is an inner stream's.
type streamName struct {
	name      string
	partition *partition
}

func (c *compiler) nameOf(name token) streamName {
	if !strings.HasPrefix(name.Text, "#") {
		return streamName{name: name.Text}
	} else if c.syntax.partition == nil {
		name.Failf("the inner stream %s can be used only in a partition", name.Text)
	}
	return streamName{name.Text, c.syntax.partition}
}

func (c *compiler) define(d definition) {
	name := d.name.Text
	if known := c.streams[streamName{name: name}]; known != nil && !d.isTable && slices.Equal(known.Attributes, d.attributes) {
		return
	} else if known != nil || c.tables[name] != nil {
		d.name.Failf("%s is defined twice", name)
	} else if !d.isTable {
		c.streams[streamName{name: name}] = c.plan.AddStream(&plan.Stream{Name: name, Attributes: d.attributes, External: true})
		return
	}
	t := &plan.Table{Index: len(c.plan.Tables), Name: name, Attributes: d.attributes, Unique: len(d.primaryKey) > 0}
	var key []int
	for _, column := range d.primaryKey {
		if key = append(key, columnOf(d.attributes, column.Text)); slices.Contains(key, -1) {
			column.Failf("%s has no attribute %s", name, column.Text)
		}
	}
	if t.Unique {
		t.Indexes = [][]int{key}
	}
	t.ID = space.Digest(fmt.Sprint("table ", name, schemaOf(d.attributes), key))
	c.tables[name], c.plan.Tables = t, append(c.plan.Tables, t)
}

func schemaOf(attributes []plan.Attribute) string {
	parts := make([]string, len(attributes))
	for i, a := range attributes {
		parts[i] = a.Name + " " + a.Type.String()
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// stream returns a stream that the query at hand reads.
func (c *compiler) stream(name token) *plan.Stream {
	key := c.nameOf(name)
	s := c.streams[key]
	switch {
	case s != nil:
	case c.tables[name.Text] != nil:
		name.Failf("%s is a table: join it, or test it with `in`", name.Text)
	case c.syntax.older && len(c.syntax.sources) == 1 && key.partition == nil:
		// Files of that time had their streams defined elsewhere.
		s = c.plan.AddStream(&plan.Stream{Name: name.Text, External: true})
		c.streams[key], c.undeclared[s] = s, true
	default:
		name.Failf("the stream %s is not defined, and no earlier query inserts into it", name.Text)
	}
	return s
}

func (c *compiler) table(name token) *plan.Table {
	t := c.tables[name.Text]
	if t == nil {
		name.Failf("the table %s is not defined", name.Text)
	}
	c.meaning = append(c.meaning, schemaOf(t.Attributes))
	return t
}

func (c *compiler) addInput(s *plan.Stream, port int, filter plan.Cond) {
	c.current.Inputs = append(c.current.Inputs, plan.Input{Stream: s, Port: port, Filter: filter})
}

func (c *compiler) compileQuery(q *query) {
	compiled := &plan.Query{Name: "query " + q.name, Rate: q.rate}
	if q.name == "" {
		compiled.Name = fmt.Sprintf("the query at line %d", q.at.Pos.Line)
	}
	c.syntax, c.current, c.meaning, c.windowed = q, compiled, []string{q.text}, false
	var inputs []*relation
	switch {
	case q.pattern != nil:
		compiled.Source, inputs = c.pattern(q)
	case len(q.sources) == 2:
		compiled.Source, inputs = c.join(q)
	default:
		single, r := c.single(q.sources[0], 0)
		compiled.Source, inputs = &single, []*relation{r}
	}
	c.output(q, c.selection(q, inputs))
	if q.partition != nil {
		c.partition(q.partition)
	}
	for _, in := range compiled.Inputs {
		c.meaning = append(c.meaning, schemaOf(in.Stream.Attributes))
	}
	id := space.Digest(strings.Join(c.meaning, "\n"))
	compiled.ID = fmt.Sprint(id, c.repeats[id])
	c.repeats[id]++
	c.plan.Queries = append(c.plan.Queries, compiled)
}

// partition gives the inputs of the query at hand their keys.
func (c *compiler) partition(p *partition) {
	q := c.current
	q.Partitioned, c.meaning = true, append(c.meaning, p.text)
	var openers []plan.Input
	for _, key := range p.keys {
		stream := c.stream(key.stream)
		s := c.scopeOf([]*relation{c.relationOf(&source{name: key.stream}, stream)})
		opener := plan.Input{Stream: stream, Port: plan.NoPort}
		if slices.ContainsFunc(openers, func(in plan.Input) bool { return in.Stream == stream }) {
			key.stream.Failf("%s is partitioned twice", key.stream.Text)
		} else if len(key.labels) == 0 {
			opener.Keys = []plan.Key{{Value: s.value(key.values[0]).eval}}
		}
		for i, label := range key.labels {
			opener.Keys = append(opener.Keys, plan.Key{When: s.filter(key.values[i]), Value: plan.Constant(space.String(label))})
		}
		openers = append(openers, opener)
	}
	for i := range q.Inputs {
		in := &q.Inputs[i]
		if j := slices.IndexFunc(openers, func(o plan.Input) bool { return o.Stream == in.Stream }); j >= 0 {
			in.Keys = openers[j].Keys
		} else if !in.Stream.Inner {
			q.Lasting = true // its events go to every key that has been seen
		}
	}
	if q.Lasting {
		q.Inputs = append(openers, q.Inputs...)
	}
}
