package siddhiql

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// selection compiles the select clause and those after it, and returns the
// attributes of the query's rows.
func (c *compiler) selection(q *query, inputs []*relation) (attributes []plan.Attribute) {
	sel := &c.current.Select
	*sel = plan.Selection{Offset: q.offset, Limit: q.limit, Current: q.current, Expired: q.expired}
	s := c.scopeOf(inputs)
	for _, n := range q.groupBy {
		sel.GroupBy = append(sel.GroupBy, s.value(n).eval)
	}
	s.selection, s.inputs = sel, s
	add := func(name token, v value) {
		attributes, sel.Columns = addAttribute(attributes, name, v.typ), append(sel.Columns, v.eval)
	}
	for _, column := range q.columns {
		add(column.name, s.value(column.value))
	}
	for i := 0; len(q.columns) == 0 && i < len(inputs); i++ {
		if inputs[i].open {
			q.at.Failf("define the stream %s, or name the attributes to select", inputs[i].name)
		}
		for column, a := range *inputs[i].attributes {
			name := q.at
			name.Text = a.Name
			add(name, s.read(inputs[i], column, &node{}))
		}
	}
	selected := &relation{attributes: &attributes, row: func(*node) func(*plan.Frame) plan.Row {
		return func(f *plan.Frame) plan.Row { return f.Selected }
	}}
	having := &scope{compiler: c, tiers: [][]*relation{{selected}, inputs}, bare: 1, selection: sel, inputs: s}
	sel.Having = having.filter(q.having)
	for _, by := range q.orderBy {
		column := s.selectedColumn(q, attributes, by.attribute)
		if column < 0 {
			by.attribute.Failf("order by sees only what is selected, and %s is not", by.attribute.Text)
		}
		sel.OrderBy = append(sel.OrderBy, plan.Order{Column: column, Descending: by.descending})
	}
	if q.rate.Keep == plan.KeepLatest {
		c.snapshot(q)
	}
	return attributes
}

// selectedColumn returns the column of a query's rows that n means, or -1. A
// qualified name means an input's attribute, under whatever name it is selected.
func (s *scope) selectedColumn(q *query, attributes []plan.Attribute, n *node) int {
	if n.qualifier == "" && !n.indexed {
		return columnOf(attributes, n.Text)
	}
	input, _ := s.find(n)
	if input != nil && len(q.columns) == 0 && !n.indexed {
		return columnOf(attributes, n.Text)
	}
	return slices.IndexFunc(q.columns, func(c column) bool {
		v := c.value
		if v.kind != attributeNode || v.Text != n.Text || v.indexed != n.indexed || v.index != n.index {
			return false
		}
		source, _ := s.find(v)
		return source == input
	})
}

// snapshot makes the query at hand tell its rate limit of the events that leave.
func (c *compiler) snapshot(q *query) {
	sel := &c.current.Select
	if !q.current || len(q.orderBy) > 0 || q.limit != 0 || q.offset != 0 {
		q.at.Failf("a snapshot cannot be ordered, limited, or of expired events")
	}
	if sel.Expired = c.windowed; c.windowed && len(sel.GroupBy)+len(sel.Aggregates) == 0 {
		c.current.Rate.Keep = plan.KeepHeld
	}
}

func (c *compiler) output(q *query, attributes []plan.Attribute) {
	if q.action != insert || c.tables[q.target.Text] != nil {
		c.current.Change = c.change(q, attributes)
		return
	}
	name := c.nameOf(q.target)
	s := c.streams[name]
	if s == nil {
		s = c.plan.AddStream(&plan.Stream{Name: name.name, Attributes: attributes, Inner: name.partition != nil})
		c.streams[name] = s
	} else if c.undeclared[s] {
		q.target.Failf("define the stream %s before inserting into it", s.Name)
	}
	c.fit(q.target, attributes, s.Attributes)
	c.current.Into = s
}

// fit checks that the selected columns suit a stream or a table.
func (c *compiler) fit(target token, selected, wanted []plan.Attribute) {
	fits := slices.EqualFunc(selected, wanted, func(a, b plan.Attribute) bool {
		return a.Type == b.Type || a.Type == plan.Untyped || b.Type >= plan.Object
	})
	if !fits {
		target.Failf("%s has the attributes %s, but the query selects %s", target.Text, schemaOf(wanted), schemaOf(selected))
	}
	for i, a := range selected {
		if column := &c.current.Select.Columns[i]; a.Type == plan.Untyped {
			*column = value{eval: *column, typ: a.Type}.as(wanted[i].Type).eval
		}
	}
}

func (c *compiler) change(q *query, attributes []plan.Attribute) *plan.Change {
	t := c.table(q.target)
	change := &plan.Change{Table: t, Delete: q.action == remove, Insert: q.action == insert || q.action == updateOrInsert}
	if change.Insert {
		c.fit(q.target, attributes, t.Attributes)
	}
	if q.action == insert {
		return change
	}
	row, stored := &relation{attributes: &attributes}, storedIn(t, "")
	if len(q.sources) == 1 {
		row.name, row.alias = q.sources[0].name.Text, q.sources[0].alias.Text
	}
	s := c.scopeOf([]*relation{row}, []*relation{stored})
	c.inTable = true // Frame.Stored is taken
	defer func() { c.inTable = false }()
	change.Find = s.tableLookup(t, stored, q.where)
	set := q.set
	for i := 0; len(q.set) == 0 && q.action != remove && i < len(attributes); i++ {
		n := &node{token: q.target, kind: attributeNode}
		if n.Text = attributes[i].Name; columnOf(t.Attributes, n.Text) >= 0 {
			set = append(set, assignment{n, n})
		}
	}
	if len(set) == 0 && q.action != remove {
		q.target.Failf("the query selects no attribute of %s; say what to change with `set`", t.Name)
	}
	for _, a := range set {
		target, v := c.scopeOf([]*relation{stored}).attribute(a.column), s.value(a.value)
		if widens := v.typ < target.typ && target.typ.Numeric(); widens || v.typ == plan.Untyped {
			v = v.as(target.typ)
		} else if v.typ != target.typ && target.typ != plan.Object {
			a.column.Failf("%s is of type %s, and cannot be set to %s", a.column.Text, target.typ, v.typ)
		}
		change.Set = append(change.Set, plan.Assignment{Column: *target.column, Value: v.eval})
	}
	return change
}
