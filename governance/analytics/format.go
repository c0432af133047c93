package analytics

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Format is a kind of file that Export writes. Its value is its extension.
type Format string

// The formats.
const (
	// JSONLines has an object a row.
	JSONLines Format = "jsonl"
	// CSV has a header. Text that a spreadsheet would run as a formula gets an
	// apostrophe before it.
	CSV     Format = "csv"
	Parquet Format = "parquet"
)

// Check refuses a format that is none of these.
func (f Format) Check() error {
	if _, ok := encodings[f]; !ok {
		return space.ErrInvalid.Errorf("%.40q is not a format: use csv, parquet or jsonl", f)
	}
	return nil
}

// MediaType returns the format's name in HTTP.
func (f Format) MediaType() string { return encodings[f].mediaType }

var encodings = map[Format]struct {
	mediaType string
	output    child.Output
	write     func(w io.Writer, columns []Column, output io.Reader) error
}{
	JSONLines: {"application/jsonl", child.Rows, writeJSONLines},
	CSV:       {"text/csv; charset=utf-8", child.Rows, writeCSV},
	Parquet: {"application/vnd.apache.parquet", child.Parquet, func(w io.Writer, _ []Column, output io.Reader) error {
		_, err := io.Copy(w, output)
		return err
	}},
}

func writeJSONLines(w io.Writer, _ []Column, output io.Reader) error {
	out := bufio.NewWriterSize(w, 64<<10)
	err := eachRow(output, func(row space.Fields) error {
		_, err := out.Write(append(space.Map(row).AppendJSON(out.AvailableBuffer()), '\n'))
		return err
	})
	return cmp.Or(err, out.Flush())
}

func writeCSV(w io.Writer, columns []Column, output io.Reader) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	out := csv.NewWriter(buffer) // it writes straight to a buffer of this size
	record, numeric := make([]string, len(columns)), make([]bool, len(columns))
	for i, c := range columns {
		record[i], numeric[i] = inert(c.Name), numericType.MatchString(c.Type)
	}
	if err := out.Write(record); err != nil {
		return err
	}
	err := eachRow(output, func(row space.Fields) error {
		record = record[:0]
		for _, value := range row.All() {
			text := CellText(value)
			if !value.IsNumber() && !numeric[len(record)] {
				text = inert(text)
			}
			record = append(record, text)
		}
		if len(record) == 1 && record[0] == "" { // readers skip an empty line
			_, err := buffer.WriteString("\"\"\n")
			return err
		}
		return out.Write(record)
	})
	return cmp.Or(err, buffer.Flush())
}

// numericType matches the types whose values may be too long for a number.
var numericType = regexp.MustCompile(`^(HUGEINT|BIGNUM|DECIMAL\(\d+,\d+\))$`)

// inert keeps a spreadsheet from taking text for a formula.
func inert(text string) string {
	if strings.IndexAny(text, "\t\r") == 0 || strings.IndexAny(strings.TrimLeftFunc(text, unicode.IsSpace), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

// CellText returns a value as a table shows it: as in JSON, but with no quotes
// around it, and empty for null.
func CellText(v space.Value) string {
	switch v.Kind() {
	case space.KindNull, space.KindString:
		return v.Text()
	case space.KindBytes:
		return base64.StdEncoding.EncodeToString([]byte(v.Text()))
	case space.KindTime:
		return v.Time().Format(time.RFC3339Nano)
	case space.KindFloat:
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return strings.Trim(v.String(), `"+`)
		}
	}
	return v.String()
}
