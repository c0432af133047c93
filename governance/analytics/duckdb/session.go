//go:build cgo && (linux || darwin)

package duckdb

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	duck "github.com/duckdb/duckdb-go/v2"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
)

// A session is a sandboxed database. It is never closed: the process ends.
type session struct {
	conn driver.Conn
	// define returns the statements that define a missing table.
	define func(table string, line int) ([]string, error)
	report child.Report
}

// run does a job, and returns its last report.
func run(job *child.Job, define func(string, int) ([]string, error)) child.Report {
	s := &session{define: define}
	if err := s.run(job); err != nil {
		failure := failureOf(err)
		s.report.Failure, s.report.OutOfMemory = failure.String(), failure.Class == "Out of Memory"
	}
	return s.report
}

func (s *session) run(job *child.Job) error {
	if err := s.open(job); err != nil {
		return err
	}
	for i, statement := range job.Statements {
		var err error
		switch s.report.Line = statement.Line; {
		case job.ParseOnly:
			err = s.parse(statement)
		case i == len(job.Statements)-1 && job.Output != child.NoOutput:
			err = s.output(statement, job.Output)
		default:
			err = s.execute(statement)
		}
		if err != nil {
			return err
		}
	}
	if job.Results == "" {
		return nil
	}
	if err := s.exec("CHECKPOINT " + sqltext.Ident(job.Results)); err != nil {
		return err
	}
	return s.each("SELECT table_name FROM system.information_schema.tables WHERE table_schema = 'main' AND table_catalog = "+sqltext.Literal(job.Results)+" ORDER BY 1",
		func(row []driver.Value) error {
			s.report.Tables = append(s.report.Tables, fmt.Sprint(row[0]))
			return nil
		})
}

func (s *session) open(job *child.Job) error {
	spool, err := os.Getwd()
	if err != nil {
		return err
	}
	connector, err := duck.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false&allow_community_extensions=false", nil)
	if err != nil {
		return err
	} else if s.conn, err = connector.Connect(context.Background()); err != nil {
		return err
	}
	err = s.exec(
		"SET errors_as_json = true",
		"SET TimeZone = 'UTC'",
		"SET allow_persistent_secrets = false",
		fmt.Sprintf("SET memory_limit = '%dB'", job.Memory/4*3),
		"SET temp_directory = "+sqltext.Literal(spool+"/spill"),
		fmt.Sprintf("SET max_temp_directory_size = '%dB'", job.Memory*child.SpillFactor),
		"SET enable_external_file_cache = false", // the files are local
		"SET allowed_directories = ["+sqltext.Literal(spool)+"]",
		"SET enable_external_access = false",
		"SET lock_configuration = true",
		// Times in nanoseconds have no zone, and cannot be compared with those
		// that have. The second macro is what current_timestamp calls.
		"CREATE TEMP MACRO now() AS system.main.now()::TIMESTAMP",
		"CREATE TEMP MACRO get_current_timestamp() AS now()",
	)
	if err != nil {
		return err
	}
	return s.exec(job.Setup...)
}

// exec runs statements of our own.
func (s *session) exec(statements ...string) error {
	for _, sql := range statements {
		if err := s.each(sql, func([]driver.Value) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// each runs one statement, and calls f with each row, which it reuses.
func (s *session) each(sql string, f func(row []driver.Value) error) error {
	// Prepare, unlike Query, refuses text that DuckDB takes for several statements.
	prepared, err := s.conn.Prepare(sql)
	if err != nil {
		return err
	}
	defer prepared.Close()
	statement, _ := prepared.(*duck.Stmt)
	rows, err := statement.QueryContext(context.Background(), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	for row := make([]driver.Value, len(rows.Columns())); ; {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := f(row); err != nil {
			return err
		}
	}
}

// prepare checks that a statement can run, and notes the line of a mistake.
func (s *session) prepare(statement sqltext.Statement) error {
	prepared, err := s.conn.Prepare(statement.Text)
	if err == nil {
		return prepared.Close()
	}
	before := statement.Text[:min(max(failureOf(err).Position, 0), len(statement.Text))]
	s.report.Line = statement.Line + strings.Count(before, "\n")
	if _, fromDuckDB := errors.AsType[*duck.Error](err); !fromDuckDB {
		return errors.New("this stands for several statements; a PIVOT must list its values with IN (…)")
	}
	return err
}

func (s *session) parse(statement sqltext.Statement) error {
	err := s.prepare(statement)
	if err == nil {
		return nil
	} else if class := failureOf(err).Class; class != "" && class != "Parser" && class != "Syntax" {
		return nil // it may be about tables, which a check does not have
	}
	return err
}

// bind has the parent define each table that a statement lacks.
func (s *session) bind(statement sqltext.Statement) error {
	for asked := map[string]bool{}; ; {
		err := s.prepare(statement)
		if err == nil {
			s.report.Line = statement.Line
			return nil
		}
		table := failureOf(err).missingTable()
		if table == "" || asked[table] {
			return err
		}
		asked[table] = true
		if definition, err := s.define(table, s.report.Line); err != nil {
			return err
		} else if err := s.exec(definition...); err != nil {
			return err
		}
	}
}

func (s *session) execute(statement sqltext.Statement) error {
	if err := s.bind(statement); err != nil {
		return err
	}
	prepared, err := s.conn.Prepare(statement.Text)
	if err != nil {
		return err
	}
	defer prepared.Close()
	bound, _ := prepared.(*duck.Stmt)
	_, err = bound.ExecContext(context.Background(), nil)
	return err
}

// A failure is an error as DuckDB gives it under errors_as_json.
type failure struct {
	Class    string `json:"exception_type"`
	Message  string `json:"exception_message"`
	Subtype  string `json:"error_subtype"`
	Type     string `json:"type"`
	Name     string `json:"name"`
	Position int    `json:"position,string"`
}

func failureOf(err error) (f failure) {
	if duckErr, ok := errors.AsType[*duck.Error](err); ok {
		// A parser's error has a prefix before its JSON.
		if _, rest, _ := strings.Cut(duckErr.Msg, "{"); json.Unmarshal([]byte("{"+rest), &f) == nil && f.Class != "" {
			return f
		}
	}
	return failure{Message: err.Error()}
}

func (f failure) String() string {
	message := strings.Join(strings.Fields(f.Message), " ")
	if f.Class == "Permission" {
		return "SQL has no access to files or the network: " + message
	}
	return message
}

var missingSchema = regexp.MustCompile(`^Table with name "(.+)" does not exist because schema`)

func (f failure) missingTable() string {
	if f.Subtype == "MISSING_ENTRY" && f.Type == "Table" {
		return f.Name
	} else if match := missingSchema.FindStringSubmatch(f.Message); match != nil && f.Class == "Catalog" {
		return match[1]
	}
	return ""
}
