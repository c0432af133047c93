//go:build cgo && (linux || darwin)

package duckdb

import (
	"encoding/gob"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
)

const (
	// baseMemory is allowed for the program itself, on top of a job's memory.
	baseMemory    = 48 << 20
	watchInterval = 5 * time.Millisecond
	// minFileLimit leaves room for the largest result tables.
	minFileLimit = 1 << 30
)

// Nothing in the child may have DuckDB's threads call back into Go: such a call
// would wait for initialisation to end.
func init() {
	child.Linked = true
	if os.Getenv(child.Marker) != "1" {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve() error {
	jobs, reports := gob.NewDecoder(os.NewFile(child.JobsFD, "jobs")), gob.NewEncoder(os.NewFile(child.ReportsFD, "reports"))
	var job child.Job
	if err := jobs.Decode(&job); err != nil {
		return err
	}
	if err := limitFiles(max(job.Memory*child.SpillFactor, minFileLimit)); err != nil {
		return err
	}
	go watchMemory(job.Memory + baseMemory)
	definitions := make(chan []string)
	go func() {
		for {
			var statements []string
			if err := jobs.Decode(&statements); err != nil {
				os.Exit(1) // the parent has gone
			}
			definitions <- statements
		}
	}()
	return reports.Encode(run(&job, func(table string, line int) ([]string, error) {
		if err := reports.Encode(child.Report{Missing: table, Line: line}); err != nil {
			return nil, err
		}
		return <-definitions, nil
	}))
}

func limitFiles(size int64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, uint64(size))
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// watchMemory ends the process if it outgrows limit. DuckDB's own limit covers
// only its buffers, not large values or results.
func watchMemory(limit int64) {
	for range time.Tick(watchInterval) {
		if residentBytes() > limit {
			os.Exit(child.OutOfMemory)
		}
	}
}
