//go:build cgo && (linux || darwin)

package duckdb

import (
	"bufio"
	"cmp"
	"database/sql/driver"
	"encoding/gob"
	"fmt"
	"math/big"
	"os"
	"strconv"
	"strings"
	"time"

	duck "github.com/duckdb/duckdb-go/v2"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/space"
)

// output runs a statement, and writes its rows to the output file.
func (s *session) output(statement sqltext.Statement, form child.Output) error {
	if err := s.bind(statement); err != nil {
		return err
	}
	if statement.Kind == sqltext.Explain {
		s.report.Columns = []child.Column{{Name: "kind", Type: "VARCHAR"}, {Name: "plan", Type: "VARCHAR"}}
		return s.writeRows(statement.Text)
	}
	// As a subquery, it also has distinct names for its columns.
	from := " FROM (" + statement.Text + ")"
	err := s.each("DESCRIBE SELECT *"+from, func(row []driver.Value) error {
		s.report.Columns = append(s.report.Columns, child.Column{Name: fmt.Sprint(row[0]), Type: fmt.Sprint(row[1])})
		return nil
	})
	if err != nil {
		return err
	} else if form == child.Parquet {
		return s.exec("COPY (" + s.selectAs(forParquet) + from + ") TO " + sqltext.Literal(child.OutputFile) + " (FORMAT parquet, COMPRESSION zstd)")
	}
	return s.writeRows(s.selectAs(forDriver) + from)
}

// selectAs selects each column through the format that conversion gives its type.
func (s *session) selectAs(conversion func(sqlType string) string) string {
	selected := make([]string, len(s.report.Columns))
	for i, c := range s.report.Columns {
		selected[i] = fmt.Sprintf(conversion(c.Type), "#"+strconv.Itoa(i+1)) + " AS " + sqltext.Ident(c.Name)
	}
	return "SELECT " + strings.Join(selected, ", ")
}

// forParquet keeps sums exact: DuckDB would write a HUGEINT as a DOUBLE.
func forParquet(sqlType string) string {
	if sqlType == "HUGEINT" || sqlType == "UHUGEINT" {
		return "%s::DECIMAL(38, 0)"
	}
	return "%s"
}

// forDriver turns into text what the driver would lose or refuse. It reads the
// numbers in JSON as floats.
func forDriver(sqlType string) string {
	switch {
	case isNested(sqlType):
		return "to_json(%s)::VARCHAR"
	case strings.HasSuffix(sqlType, "INT"), strings.HasSuffix(sqlType, "INTEGER"), strings.HasPrefix(sqlType, "DECIMAL"), strings.HasPrefix(sqlType, "TIMESTAMP"),
		sqlType == "BOOLEAN", sqlType == "FLOAT", sqlType == "DOUBLE", sqlType == "BLOB":
		return "%s"
	default:
		return "%s::VARCHAR"
	}
}

func isNested(sqlType string) bool {
	name, _, _ := strings.Cut(sqlType, "(")
	return strings.HasSuffix(sqlType, "]") || name == "JSON" || name == "STRUCT" || name == "MAP" || name == "UNION" || name == "VARIANT"
}

func (s *session) writeRows(sql string) error {
	file, err := os.Create(child.OutputFile)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	encoder := gob.NewEncoder(buffer)
	fields, nested := make([]space.Field, len(s.report.Columns)), make([]bool, len(s.report.Columns))
	for i, c := range s.report.Columns {
		fields[i].Name, nested[i] = c.Name, isNested(c.Type)
	}
	err = s.each(sql, func(row []driver.Value) (err error) {
		for i, cell := range row {
			if fields[i].Value, err = valueOf(cell, nested[i]); err != nil {
				return err
			}
		}
		return encoder.Encode(space.NewFields(fields...).Encoded())
	})
	return cmp.Or(err, buffer.Flush(), file.Close())
}

// valueOf converts a cell. What no Value can hold exactly becomes text.
func valueOf(cell driver.Value, isJSON bool) (space.Value, error) {
	switch cell := cell.(type) {
	case string:
		if isJSON {
			if v, err := space.ParseJSON([]byte(cell)); err == nil {
				return v, nil
			}
		}
		return space.String(cell), nil
	case time.Time:
		return space.Time(cell), nil
	case uint64, *big.Int, duck.Decimal:
		return exactNumber(fmt.Sprint(cell)), nil
	default:
		return space.ValueOf(cell)
	}
}

func exactNumber(text string) space.Value {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return space.Int(i)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, ".") && strconv.FormatFloat(f, 'f', -1, 64) == text {
		return space.Float(f)
	}
	return space.String(text)
}
