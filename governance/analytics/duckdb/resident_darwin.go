//go:build cgo

package duckdb

import "syscall"

// residentBytes returns the most memory that the process has held.
func residentBytes() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return usage.Maxrss
}
