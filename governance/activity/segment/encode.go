// Package segment packs entries of one type into a Parquet file, and reads them
// back with nothing lost but the order of their fields.
//
// Each field is a nullable column of its own name and kind; lists and maps are
// JSON text. A field that holds both ints and floats is a DOUBLE, and any other
// mixture is text. The columns _id, _time and _writer describe the entry. Where
// a column cannot hold a value exactly, or a field gets no column, the value is
// also in _rest, a msgpack map.
package segment

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/tuplegrid/tuplegrid/space"
)

// The columns that every segment has.
const (
	IDColumn     = "_id"
	TimeColumn   = "_time"
	WriterColumn = "_writer"
	RestColumn   = "_rest"
)

const (
	// MaxColumns limits the fields of a segment that get a column.
	MaxColumns = 256

	entryColumns = 3 // the id, time and writer, which come first
	versionKey   = "tuplegrid.segment"
	version      = "1"
	// Pages are small, so that a look-up decompresses little.
	pageBytes = 32 << 10
	pageStep  = 256
)

// A Column describes the column of a field. Lists and maps are both KindMap.
type Column struct {
	Name string
	Kind space.Kind
}

// A column gathers a field's values. It holds only the rows that have one, so
// that entries with few fields in common take little memory.
type column struct {
	Column
	rows   []int
	values []space.Value
}

// A table is entries turned into columns.
type table struct {
	rows    int
	columns []*column
	// byName is nil for a field that gets no column.
	byName map[string]*column
	// folded holds the names in use. SQL does not tell them apart by case.
	folded map[string]bool
	rest   map[int][]space.Field
}

// Encode returns the segment of entries, and the columns of their fields.
func Encode(entries []space.Entry) ([]byte, []Column, error) {
	t := &table{rows: len(entries), byName: map[string]*column{}, folded: map[string]bool{RestColumn: true}, rest: map[int][]space.Field{}}
	ids, times, writers := t.column(IDColumn), t.column(TimeColumn), t.column(WriterColumn)
	clear(t.byName)
	var previous []*column
	for row := range entries {
		e := &entries[row]
		ids.set(row, space.Int(int64(e.ID)))
		times.set(row, space.Time(e.Time))
		writers.set(row, space.String(e.Writer))
		if previous = t.add(row, e.Fields, previous); row == 0 {
			t.reserve()
		}
	}
	var described []Column
	for _, c := range t.columns[entryColumns:] {
		described = append(described, c.Column)
	}
	data, err := t.write()
	if err != nil {
		return nil, nil, fmt.Errorf("writing a segment: %w", err)
	}
	return data, described, nil
}

// add puts fields in their columns, which it returns. They are usually those
// of the row before, in the same order.
func (t *table) add(row int, fields space.Fields, previous []*column) []*column {
	columns := previous[:0]
	for name, value := range fields.All() {
		var c *column
		if i := len(columns); i < len(previous) && previous[i].Name == name {
			c = previous[i]
		} else if !value.IsNull() {
			c = t.column(name)
		}
		if c == nil || value.IsNull() {
			t.rest[row] = append(t.rest[row], space.Field{Name: name, Value: value})
			continue
		}
		c.set(row, value)
		columns = append(columns, c)
	}
	return columns
}

// reserve makes room for every row in the columns so far.
func (t *table) reserve() {
	const usualColumns = 32
	for _, c := range t.columns[:min(len(t.columns), usualColumns)] {
		c.rows, c.values = slices.Grow(c.rows, t.rows), slices.Grow(c.values, t.rows)
	}
}

func (t *table) column(name string) *column {
	c, seen := t.byName[name]
	if seen || len(t.columns) >= MaxColumns+entryColumns {
		return c
	}
	if folded := strings.ToLower(name); !t.folded[folded] && name != "" && len(name) <= space.MaxNameSize && utf8.ValidString(name) {
		c = &column{Column: Column{Name: strings.Clone(name)}}
		t.columns, t.folded[folded] = append(t.columns, c), true
	}
	t.byName[name] = c
	return c
}

func (c *column) set(row int, v space.Value) {
	c.rows, c.values = append(c.rows, row), append(c.values, v)
	switch kind := columnKind(v); {
	case c.Kind == kind || c.Kind == space.KindNull:
		c.Kind = kind
	case v.IsNumber() && (c.Kind == space.KindInt || c.Kind == space.KindFloat):
		c.Kind = space.KindFloat
	default:
		c.Kind = space.KindString
	}
}

func columnKind(v space.Value) space.Kind {
	if v.Kind() == space.KindList {
		return space.KindMap
	}
	return v.Kind()
}

func (t *table) write() ([]byte, error) {
	rest := &column{Column: Column{RestColumn, space.KindBytes}}
	schema := parquet.Group{RestColumn: rest.node()}
	for _, c := range t.columns {
		schema[c.Name] = c.node()
	}
	codec, err := newCodec()
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	w := parquet.NewGenericWriter[any](&file, parquet.NewSchema("entry", schema), parquet.Compression(codec), parquet.PageBufferSize(pageBytes),
		parquet.KeyValueMetadata(versionKey, version), parquet.SkipPageBounds(RestColumn))
	for _, c := range t.columns {
		if err := t.writeColumn(w, c); err != nil {
			return nil, err
		}
	}
	for _, row := range slices.Sorted(maps.Keys(t.rest)) {
		rest.set(row, space.Bytes([]byte(space.NewFields(t.rest[row]...).Encoded())))
	}
	if err := t.writeColumn(w, rest); err != nil {
		return nil, err
	}
	err = w.Close()
	return file.Bytes(), err
}

func (t *table) writeColumn(w *parquet.GenericWriter[any], c *column) error {
	leaf, _ := w.Schema().Lookup(c.Name)
	cells := make([]parquet.Value, 0, pageStep)
	var text []byte
	for row, next := 0, 0; row < t.rows; {
		for cells, text = cells[:0], text[:0]; row < t.rows && len(cells) < pageStep; row++ {
			var v space.Value
			if next < len(c.rows) && c.rows[next] == row {
				v, next = c.values[next], next+1
			}
			cell, exact := c.cell(v, &text)
			if !exact && t.byName[c.Name] == c {
				t.rest[row] = append(t.rest[row], space.Field{Name: c.Name, Value: v})
			}
			defined := 1
			if cell.IsNull() {
				defined = 0
			}
			cells = append(cells, cell.Level(0, defined, leaf.ColumnIndex))
		}
		if _, err := w.ColumnWriters()[leaf.ColumnIndex].WriteRowValues(cells); err != nil {
			return err
		}
	}
	return nil
}

func (c *column) node() parquet.Node {
	var node parquet.Node
	switch c.Kind {
	case space.KindBool:
		node = parquet.Leaf(parquet.BooleanType)
	case space.KindInt:
		node = parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	case space.KindFloat:
		node = parquet.Leaf(parquet.DoubleType)
	case space.KindTime:
		// DuckDB would cut a time that is "adjusted to UTC" to microseconds.
		node = parquet.Encoded(parquet.TimestampAdjusted(parquet.Nanosecond, false), &parquet.DeltaBinaryPacked)
	case space.KindBytes:
		node = parquet.Leaf(parquet.ByteArrayType)
	case space.KindMap:
		node = parquet.JSON()
	default:
		node = parquet.String()
	}
	if node.Type().Kind() == parquet.ByteArray && c.repetitive() {
		node = parquet.Encoded(node, &parquet.RLEDictionary)
	}
	return parquet.Optional(node)
}

// repetitive reports whether a sample of the column has few distinct values.
func (c *column) repetitive() bool {
	const sample = 128
	distinct, present := map[space.Value]bool{}, 0
	for i := 0; i < len(c.values); i += len(c.values)/sample + 1 {
		distinct[c.values[i]] = true
		present++
	}
	return len(distinct) < present/2
}

// cell returns v as the column holds it, and whether it reads back the same.
// It appends what bytes the cell needs to text.
func (c *column) cell(v space.Value, text *[]byte) (cell parquet.Value, exact bool) {
	exact = columnKind(v) == c.Kind
	start := len(*text)
	switch {
	case v.IsNull():
		return parquet.NullValue(), true
	case c.Kind == space.KindBool:
		return parquet.BooleanValue(v.Bool()), exact
	case c.Kind == space.KindInt:
		return parquet.Int64Value(v.Int()), exact
	case c.Kind == space.KindFloat:
		return parquet.DoubleValue(v.Float()), exact
	case c.Kind == space.KindTime:
		if t := v.Time(); t.After(time.Unix(0, math.MinInt64)) && t.Before(time.Unix(0, math.MaxInt64)) {
			return parquet.Int64Value(t.UnixNano()), exact
		}
		return parquet.NullValue(), false
	case c.Kind == space.KindBytes, v.Kind() == space.KindString && utf8.ValidString(v.Text()):
		*text = append(*text, v.Text()...)
	case v.Kind() == space.KindString:
		*text, exact = append(*text, strings.ToValidUTF8(v.Text(), "\uFFFD")...), false
	default:
		*text, exact = v.AppendJSON(*text), exact && survivesJSON(v)
	}
	return parquet.ByteArrayValue((*text)[start:]), exact
}

// survivesJSON reports whether v certainly reads back the same from its JSON.
func survivesJSON(v space.Value) bool {
	switch v.Kind() {
	case space.KindList:
		for item := range v.Items() {
			if !survivesJSON(item) {
				return false
			}
		}
	case space.KindMap:
		for name, field := range v.Fields().All() {
			if !utf8.ValidString(name) || !survivesJSON(field) {
				return false
			}
		}
	case space.KindString:
		return utf8.ValidString(v.Text())
	case space.KindFloat, space.KindBytes, space.KindTime:
		return false
	default:
	}
	return true
}
