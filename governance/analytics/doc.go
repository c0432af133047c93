// Package analytics runs SQL over entries and stored activity: as single
// queries, and as named scripts that keep result tables and run on a schedule.
//
// Each type of entry is a table of its name. The SQL is DuckDB's, and runs in a
// child process that has limits on its memory and time, no token, and no access
// beyond its own spool folder. This package is pure Go; a program that is to run
// or check SQL also imports package analytics/duckdb.
//
// Save, Delete, List, Show, RunNow and Runs work on any space. Engine.Query runs
// in the caller's process; api.Query has a node run it.
package analytics
