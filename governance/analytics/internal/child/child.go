// Package child is what a process that wants SQL run and the child that runs it
// say to each other, in gob, over two pipes.
//
// The parent sends a Job. The child sends a Report for each table that it
// lacks, and gets back a []string of statements that define it. Its last Report
// lacks none. The child ends when the parent's pipe closes.
package child

import (
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
)

// Linked is set, during initialisation, in a program that can be the child.
var Linked bool

const (
	// Marker is the only variable in a child's environment. Its value is 1.
	Marker = "TUPLEGRID_SQL_CHILD"
	// JobsFD is the pipe that the child reads.
	JobsFD = 3
	// ReportsFD is the pipe that it writes.
	ReportsFD = 4
	// OutOfMemory is the exit status of a child that outgrew Job.Memory.
	OutOfMemory = 86
	// OutputFile is the file in the spool that gets the last statement's rows.
	OutputFile = "output"
	// SpillFactor is how many times Job.Memory may spill to disk.
	SpillFactor = 4
)

// An Output is a form of OutputFile.
type Output uint8

// The outputs.
const (
	NoOutput Output = iota
	// Rows is a gob stream of strings, each the encoding of a space.Fields.
	Rows
	Parquet
)

// A Job is SQL to run. The child's working directory is its spool, the only
// place that it may read or write.
type Job struct {
	// Setup runs first, and is trusted.
	Setup      []string
	Statements []sqltext.Statement
	// ParseOnly checks the syntax of Statements, and runs none.
	ParseOnly bool
	Output    Output
	// Results names a database, attached by Setup, that outlasts the job.
	Results string
	Memory  int64
}

// A Report asks for a table, or ends the job.
type Report struct {
	// Missing names a table that the statement at Line lacks.
	Missing string
	// Failure says why the statement at Line failed.
	Failure     string
	OutOfMemory bool
	Line        int
	// Columns describe the output.
	Columns []Column
	// Tables are those of Job.Results.
	Tables []string
}

// A Column is a column of a result.
type Column struct {
	Name string `json:"name"`
	// Type is its type in SQL.
	Type string `json:"type"`
}
