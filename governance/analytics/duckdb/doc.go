// Package duckdb links DuckDB into a program, so that package analytics can run
// SQL there. Import it for that effect, as you would a database/sql driver:
//
//	import _ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb"
//
// SQL runs in a child process, which is the same program started again. In that
// child, this package's init function does the job and exits, so main never
// runs. Without cgo the package is empty, and SQL fails with
// analytics.ErrNoSQL.
package duckdb
