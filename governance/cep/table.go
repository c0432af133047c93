package cep

import (
	"cmp"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

type table struct {
	*plan.Table
	engine  *Engine
	records chain[*record]
	indexes []index[*record]
	bytes   int64
}

type record struct {
	row    plan.Row
	serial uint64 // of its insertion
	link   link[*record]
	links  []link[*record] // by index
}

func newTable(e *Engine, p *plan.Table) *table {
	return &table{Table: p, engine: e, indexes: make([]index[*record], len(p.Indexes))}
}

// candidates returns the records that a lookup's index leads to.
func (t *table) candidates(l *plan.Lookup) *chain[*record] {
	if len(l.Probe) == 0 {
		return &t.records
	}
	return t.indexes[l.Index].find(t.engine.keyOf(l.Probe))
}

// find returns the candidates that a test accepts, oldest first.
func (t *table) find(l *plan.Lookup, accepts func(plan.Row) bool) (found []*record) {
	for r := range t.candidates(l).all() {
		if accepts(r.row) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *record) int { return cmp.Compare(a.serial, b.serial) })
	return found
}

func (e *Engine) holdsFor(where plan.Cond, stored plan.Row) bool {
	outer := e.frame.Stored
	e.frame.Stored = stored
	holds := where.Holds(&e.frame)
	e.frame.Stored = outer
	return holds
}

func (e *Engine) contains(l *plan.Lookup) bool {
	for r := range e.tables[l.Table.Index].candidates(l).all() {
		if e.holdsFor(l.Where, r.row) {
			return true
		}
	}
	return false
}

// change applies a query's row, which is also the frame's.
func (t *table) change(c *plan.Change, row plan.Row) {
	var found []*record
	if c.Find != nil {
		found = t.find(c.Find, func(stored plan.Row) bool { return t.engine.holdsFor(c.Find.Where, stored) })
	}
	for _, r := range found {
		if c.Delete {
			t.unfile(r)
			r.link.remove()
		} else {
			t.update(r, c.Set)
		}
	}
	if c.Insert && len(found) == 0 && !t.refuses(row, nil) {
		t.insert(&record{row: slices.Clone(row), serial: t.engine.nextSerial()})
	}
}

func (t *table) update(r *record, set []plan.Assignment) {
	f := &t.engine.frame
	f.Stored = slices.Clone(r.row)
	for _, a := range set {
		f.Stored[a.Column] = a.Value(f)
	}
	if !t.refuses(f.Stored, r) {
		t.unfile(r)
		r.row = f.Stored
		t.file(r)
	}
}

// refuses reports whether a record other than self has the row's primary key.
func (t *table) refuses(row plan.Row, self *record) bool {
	if !t.Unique {
		return false
	}
	holder := t.indexes[0].find(t.engine.keyOfColumns(row, t.Indexes[0]))
	if holder == nil || holder.head.member == self {
		return false
	}
	t.engine.stats.Duplicates++
	return true
}

func (t *table) insert(r *record) {
	r.links = make([]link[*record], len(t.indexes))
	t.records.append(&r.link, r)
	t.file(r)
}

func (t *table) file(r *record) {
	for i, columns := range t.Indexes {
		t.indexes[i].add(t.engine.keyOfColumns(r.row, columns), &r.links[i], r)
	}
	t.charge(r, 1)
}

func (t *table) unfile(r *record) {
	for i := range r.links {
		r.links[i].remove()
	}
	t.charge(r, -1)
}

func (t *table) charge(r *record, sign int64) {
	size := sign * (itemSize + keySize*int64(len(r.links)) + rowSize(r.row))
	t.bytes += size
	t.engine.stats.StateBytes += size
}

func (t *table) code(c *coder) {
	codeChain(c, &t.records, func(r *record) {
		codeInts(c, &r.serial)
		if c.row(&r.row); c.loading {
			t.insert(r)
		}
	})
}
