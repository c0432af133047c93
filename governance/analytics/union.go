package analytics

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/space"
)

const typeColumn = "_type"

// traits sum up the values of a field.
type traits uint16

const (
	bools   traits = 1 << space.KindBool
	ints    traits = 1 << space.KindInt
	floats  traits = 1 << space.KindFloat
	texts   traits = 1 << space.KindString
	blobs   traits = 1 << space.KindBytes
	times   traits = 1 << space.KindTime
	nesting traits = 1 << space.KindMap
	kinds          = bools | ints | floats | texts | blobs | times | nesting

	// largeInts are those that a float may not hold.
	largeInts = nesting << 1
	// farTimes are those whose nanoseconds overflow an int64.
	farTimes = nesting << 2
)

var earliestTime, latestTime = time.Unix(0, math.MinInt64+2), time.Unix(0, math.MaxInt64-1)

func traitsOfKind(kind space.Kind) traits {
	if kind == space.KindList {
		return nesting
	}
	return 1 << kind & kinds
}

func traitsOf(v space.Value) traits {
	switch kind := v.Kind(); {
	case kind == space.KindInt && (v.Int() > 1<<53 || v.Int() < -1<<53):
		return ints | largeInts
	case kind == space.KindTime && (v.Time().Before(earliestTime) || v.Time().After(latestTime)):
		return times | farTimes
	default:
		return traitsOfKind(kind)
	}
}

// sqlType returns the type of a column that holds all such values.
func (t traits) sqlType() string {
	switch t {
	case bools:
		return "BOOLEAN"
	case ints, ints | largeInts:
		return "BIGINT"
	case floats, floats | ints:
		return "DOUBLE"
	case blobs:
		return "BLOB"
	case times:
		return "TIMESTAMP_NS"
	case times | farTimes:
		return "TIMESTAMP"
	case nesting, floats | ints | largeInts:
		return "JSON"
	default:
		return "VARCHAR"
	}
}

// needText reports whether a segment's column would blur such values.
func (t traits) needText() bool {
	mixed := bits.OnesCount16(uint16(t&kinds)) > 1
	return t&farTimes != 0 || mixed && t&(largeInts|times|blobs) != 0
}

// A union makes one table of segment files whose columns differ.
type union struct {
	columns []*unionColumn
	// byName has each spelling that was seen, and the one in lower case.
	byName  map[string]*unionColumn
	groups  []*fileGroup
	byShape map[string]*fileGroup
}

type unionColumn struct {
	name          string
	traits        traits
	declaredFloat bool
}

// A fileGroup is the files of one type that have the same columns.
type fileGroup struct {
	typeName string
	columns  []segment.Column
	files    []string
}

func newUnion() *union {
	u := &union{byName: map[string]*unionColumn{}, byShape: map[string]*fileGroup{}}
	// A field of one of these names gets a column that the table does not show.
	for _, name := range []string{"", segment.IDColumn, segment.TimeColumn, segment.WriterColumn, segment.RestColumn, typeColumn} {
		u.byName[name] = &unionColumn{name: name}
	}
	return u
}

// column returns a field's column. SQL does not tell names apart by case.
func (u *union) column(name string) *unionColumn {
	c := u.byName[name]
	if c == nil {
		name = strings.Clone(name)
		folded := strings.ToLower(name)
		if c = u.byName[folded]; c == nil {
			if c = (&unionColumn{name: name}); !strings.ContainsRune(name, 0) {
				u.columns = append(u.columns, c)
			}
		}
		u.byName[name], u.byName[folded] = c, c
	}
	return c
}

func (u *union) declare(fields []space.FieldType) {
	for _, f := range fields {
		c := u.column(f.Name)
		c.traits, c.declaredFloat = c.traits|traitsOfKind(f.Kind), c.declaredFloat || f.Kind == space.KindFloat
	}
}

// admit notes the fields of entries that are to be one file. Where a segment
// would lose something of a field, it rewrites the entries: to one spelling of
// its name, or to text, which the view converts back.
func (u *union) admit(entries []space.Entry) {
	seen, rewrite := map[*unionColumn]traits{}, false
	for i := range entries {
		for name, value := range entries[i].Fields.All() {
			c := u.column(name)
			seen[c] |= traitsOf(value)
			rewrite = rewrite || name != c.name
		}
	}
	for c, t := range seen {
		c.traits, rewrite = c.traits|t, rewrite || t.needText()
	}
	for i := 0; rewrite && i < len(entries); i++ {
		var fields []space.Field
		for name, value := range entries[i].Fields.All() {
			c := u.column(name)
			if seen[c].needText() && !value.IsNull() {
				value = space.String(CellText(value))
			}
			fields = append(fields, space.F(c.name, value))
		}
		entries[i].Fields = space.NewFields(fields...)
	}
}

// addStored adds a file of which only the kinds of its columns are known.
func (u *union) addStored(file, typeName string, columns []segment.Column) {
	for _, c := range columns {
		u.column(c.Name).traits |= traitsOfKind(c.Kind)
	}
	u.addFile(file, typeName, columns)
}

func (u *union) addFile(file, typeName string, columns []segment.Column) {
	columns = slices.SortedFunc(slices.Values(columns), func(a, b segment.Column) int { return cmp.Compare(a.Name, b.Name) })
	shape := []byte(typeName)
	for _, c := range columns {
		shape = fmt.Appendf(shape, " %d %q", c.Kind, c.Name)
	}
	group := u.byShape[string(shape)]
	if group == nil {
		group = &fileGroup{typeName: typeName, columns: columns}
		u.groups, u.byShape[string(shape)] = append(u.groups, group), group
	}
	group.files = append(group.files, sqltext.Literal(file))
}

// types returns those that the table has rows of.
func (u *union) types() (names []string) {
	for _, g := range u.groups {
		names = append(names, g.typeName)
	}
	return names
}

// view returns the statement that defines the table.
func (u *union) view(name string) string {
	selects := make([]string, len(u.groups))
	for i, g := range u.groups {
		selects[i] = fmt.Sprintf("SELECT %s _id, %s AS _type, _time, _writer FROM read_parquet([%s], hive_partitioning = false)",
			u.selection(g.columns), sqltext.Literal(g.typeName), strings.Join(g.files, ", "))
	}
	if len(selects) == 0 {
		selects = []string{"SELECT " + u.selection(nil) + " 0::BIGINT AS _id, '' AS _type, NULL::TIMESTAMP_NS AS _time, '' AS _writer WHERE false"}
	}
	return fmt.Sprintf("CREATE TEMP VIEW %s AS %s", sqltext.Ident(name), strings.Join(selects, " UNION ALL "))
}

// selection selects each of the table's fields from a file's columns.
func (u *union) selection(present []segment.Column) string {
	sources := map[*unionColumn]segment.Column{}
	for _, c := range present {
		sources[u.column(c.Name)] = c
	}
	var b strings.Builder
	for _, c := range u.columns {
		t := c.traits
		if c.declaredFloat {
			t &^= largeInts
		}
		value, sqlType := "NULL", t.sqlType()
		if source, ok := sources[c]; ok {
			value = sqltext.Ident(source.Name)
		} else if len(present) == segment.MaxColumns { // the file may have left its values out
			value = "error(" + sqltext.Literal(fmt.Sprintf("the field %s cannot be read: its type has more than the limit of %d fields", c.name, segment.MaxColumns)) + ")"
		}
		fmt.Fprintf(&b, "%s::%s AS %s, ", value, sqlType, sqltext.Ident(c.name))
	}
	return b.String()
}
