package analytics

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/space"
)

// The time limits of a query, which include any wait for its turn.
const (
	DefaultQueryTimeout = time.Minute
	MaxQueryTimeout     = 10 * time.Minute
)

// A Query is SQL whose last statement returns rows. What earlier statements
// make lasts only for the query.
type Query struct {
	SQL string
	Limits
}

// A Column has the Name and the SQL Type of a column of a result.
type Column = child.Column

// A Result is what a query returns.
type Result struct {
	Columns []Column `json:"columns"`
	// Rows have a field for each column. A number that neither an int64 nor a
	// float64 holds exactly is a string of its digits.
	Rows []space.Fields `json:"rows"`
}

// Query runs a query that sees only what the token named caller may read, or all
// that s may read if caller is empty. To reach stored activity and result
// tables, s needs the deploy grant. A result over 16 MiB is refused: use Export.
func (e *Engine) Query(ctx context.Context, s space.Space, caller string, q Query) (Result, error) {
	result := Result{Rows: []space.Fields{}}
	err := e.query(ctx, s, caller, q, child.Rows, func(columns []Column, output io.Reader) error {
		result.Columns = columns
		size := 0
		return eachRow(output, func(row space.Fields) error {
			if size += row.Size(); size > space.MaxCommandSize {
				return space.ErrTooLarge.Errorf("the result is over the limit of 16 MiB; add a LIMIT, or export it")
			}
			result.Rows = append(result.Rows, row)
			return nil
		})
	})
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// Export is like Query, but writes the result to w. It writes nothing until the
// query has succeeded.
func (e *Engine) Export(ctx context.Context, s space.Space, caller string, q Query, format Format, w io.Writer) error {
	if err := format.Check(); err != nil {
		return err
	}
	encoding := encodings[format]
	return e.query(ctx, s, caller, q, encoding.output, func(columns []Column, output io.Reader) error {
		return encoding.write(w, columns, output)
	})
}

func (e *Engine) query(ctx context.Context, s space.Space, caller string, q Query, form child.Output, read func([]Column, io.Reader) error) error {
	statements, err := sqltext.Split(q.SQL)
	if err = cmp.Or(err, q.check(MaxQueryTimeout)); err != nil {
		return err
	}
	last := &statements[len(statements)-1]
	if last.Kind == sqltext.Change || last.Kind == sqltext.Explain && form != child.Rows {
		return space.ErrInvalid.Errorf("line %d: a query must end with a SELECT; to keep tables or write entries, save a script", last.Line)
	}
	var sp *spool
	var report child.Report
	err = withTimeLimit(ctx, cmp.Or(q.Timeout, DefaultQueryTimeout), func(ctx context.Context) error {
		if sp, err = e.newSpool(ctx, q.Limits); err != nil {
			return err
		}
		tables := &catalog{space: s, caller: space.As(s, caller), spool: sp, segments: &e.segments}
		if strings.EqualFold(strings.Join(strings.Fields(last.Text), " "), "show tables") {
			if last.Text, err = tables.listing(ctx); err != nil {
				return err
			}
		}
		report, err = sp.run(ctx, child.Job{Setup: runTimes(time.Now(), time.Time{}, time.Time{}), Statements: statements, Output: form}, tables.define)
		return err
	})
	if sp != nil {
		defer sp.close()
	}
	if err != nil {
		return err
	}
	output, err := os.Open(sp.path(child.OutputFile))
	if err != nil {
		return err
	}
	defer output.Close()
	sp.close() // a slow reader keeps nobody waiting
	return read(report.Columns, output)
}

// eachRow calls f with each row of an output in the form child.Rows.
func eachRow(output io.Reader, f func(space.Fields) error) error {
	for decoder := gob.NewDecoder(bufio.NewReaderSize(output, 64<<10)); ; {
		var encoded string
		if err := decoder.Decode(&encoded); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if row, err := space.DecodeFields(encoded); err != nil {
			return err
		} else if err := f(row); err != nil {
			return err
		}
	}
}
