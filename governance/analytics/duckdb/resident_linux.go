//go:build cgo

package duckdb

import (
	"fmt"
	"os"
)

// residentBytes returns the memory that is the process's own. It does not use
// getrusage, whose peak on Linux starts as the parent's.
func residentBytes() int64 {
	var size, resident, shared int64
	statm, _ := os.ReadFile("/proc/self/statm") // the process was started through /proc
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}
