package segment

import (
	"bytes"
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Reader reads the entries of a segment.
type Reader struct {
	typeName string
	file     *parquet.File
}

// Open returns the reader of a segment whose entries are of the given type.
func Open(typeName string, data []byte) (*Reader, error) {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("opening a segment of %s: %w", typeName, err)
	}
	if found, _ := file.Lookup(versionKey); found != version || len(file.RowGroups()) > 1 {
		return nil, fmt.Errorf("a segment of %s has format %q, and this program reads format %s: upgrade it", typeName, found, version)
	}
	return &Reader{typeName, file}, nil
}

// Len returns the number of entries.
func (r *Reader) Len() int { return int(r.file.NumRows()) }

// Read returns the entries from one row up to another, which is left out. Each
// has its ID, Type, Fields, Time and Writer.
func (r *Reader) Read(from, to int) ([]space.Entry, error) {
	if to = min(to, r.Len()); from >= to {
		return nil, nil
	}
	entries := make([]space.Entry, to-from)
	type field struct {
		name   string
		values []space.Value
	}
	var fields []field
	var rest []space.Value
	for i, c := range r.file.Root().Columns() {
		values, err := readColumn(r.file.RowGroups()[0].ColumnChunks()[i], from, len(entries))
		if err != nil {
			return nil, fmt.Errorf("reading column %s of a segment of %s: %w", c.Name(), r.typeName, err)
		}
		switch c.Name() {
		case IDColumn:
			fill(entries, values, func(e *space.Entry, v space.Value) { e.ID = space.ID(v.Int()) })
		case TimeColumn:
			fill(entries, values, func(e *space.Entry, v space.Value) { e.Time = v.Time() })
		case WriterColumn:
			fill(entries, values, func(e *space.Entry, v space.Value) { e.Writer = v.Text() })
		case RestColumn:
			rest = values
		default:
			fields = append(fields, field{c.Name(), values})
		}
	}
	var present []space.Field
	for row := range entries {
		present = present[:0]
		for _, c := range fields {
			if !c.values[row].IsNull() {
				present = append(present, space.Field{Name: c.name, Value: c.values[row]})
			}
		}
		entries[row].Type, entries[row].Fields = r.typeName, space.NewFields(present...)
		if rest[row].IsNull() {
			continue
		}
		exact, err := space.DecodeFields(rest[row].Text())
		if err != nil {
			return nil, fmt.Errorf("reading a segment of %s: %w", r.typeName, err)
		}
		entries[row].Fields = entries[row].Fields.Merge(exact)
	}
	return entries, nil
}

func fill(entries []space.Entry, values []space.Value, set func(*space.Entry, space.Value)) {
	for i := range entries {
		set(&entries[i], values[i])
	}
}

func readColumn(chunk parquet.ColumnChunk, from, n int) ([]space.Value, error) {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	if err := reader.SeekToRow(int64(from)); err != nil {
		return nil, err
	}
	decode := decoderOf(chunk.Type())
	values := make([]space.Value, 0, n)
	cells := make([]parquet.Value, pageStep)
	for len(values) < n {
		count, err := reader.ReadValues(cells[:min(len(cells), n-len(values))])
		if count == 0 && err != nil {
			return nil, err
		}
		for _, cell := range cells[:count] {
			var v space.Value
			if !cell.IsNull() {
				v = decode(cell)
			}
			values = append(values, v)
		}
	}
	return values, nil
}

func decoderOf(t parquet.Type) func(parquet.Value) space.Value {
	var logical format.LogicalTypeValue
	if t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	_, isTime := logical.(*format.TimestampType)
	_, isJSON := logical.(*format.JsonType)
	switch {
	case t.Kind() == parquet.Boolean:
		return func(cell parquet.Value) space.Value { return space.Bool(cell.Boolean()) }
	case t.Kind() == parquet.Double:
		return func(cell parquet.Value) space.Value { return space.Float(cell.Double()) }
	case isTime:
		return func(cell parquet.Value) space.Value { return space.Time(time.Unix(0, cell.Int64())) }
	case t.Kind() == parquet.Int64:
		return func(cell parquet.Value) space.Value { return space.Int(cell.Int64()) }
	case logical == nil:
		return func(cell parquet.Value) space.Value { return space.Bytes(cell.ByteArray()) }
	case isJSON:
		return func(cell parquet.Value) space.Value {
			v, _ := space.ParseJSON(cell.ByteArray()) // what does not parse back is in _rest
			return v
		}
	default:
		return func(cell parquet.Value) space.Value { return space.String(string(cell.ByteArray())) }
	}
}
