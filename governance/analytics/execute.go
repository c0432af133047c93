package analytics

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/space"
)

// What one run may publish. It has to fit the command that ends the run.
const (
	MaxWrittenRows = 50_000
	MaxWrittenSize = 8 << 20
)

const resultsFile = "results"

// An execution is what a script's SQL has made. None of it shows until it is
// committed.
type execution struct {
	results results
	writes  []space.Op
}

// execute runs the script's SQL on a copy of its result tables.
func (r *runner) execute(ctx context.Context, run *Run) (done execution, _ error) {
	script, before := &r.script.Script, &r.state.Value.Results
	statements, err := sqltext.Split(script.SQL)
	if err != nil {
		return done, err
	}
	sp, err := r.engine.newSpool(ctx, script.Limits)
	if err != nil {
		return done, err
	}
	defer sp.close()
	if len(before.Pieces) > 0 {
		if err := before.fetch(ctx, r.space, sp.path(resultsFile)); err != nil {
			return done, err
		}
	}
	job := child.Job{Statements: statements, Results: script.Name, Setup: append(runTimes(run.Started, r.state.Value.LastGood, run.Tick),
		// Small blocks keep small tables small.
		fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, BLOCK_SIZE 16384)", sqltext.Literal(resultsFile), sqltext.Ident(script.Name)),
		"USE "+sqltext.Ident(script.Name))}
	if script.Write != "" {
		job.Output = child.Rows
	}
	tables := &catalog{space: r.space, caller: space.As(r.env.Space, r.env.Deployer), spool: sp, segments: &r.engine.segments, script: script.Name}
	err = withTimeLimit(ctx, cmp.Or(script.Timeout, DefaultScriptTimeout), func(ctx context.Context) error {
		report, err := sp.run(ctx, job, tables.define)
		done.results.Tables = report.Tables
		return err
	})
	if err != nil {
		return done, err
	}
	if script.Write != "" {
		if done.writes, err = readWrites(sp.path(child.OutputFile), script.Write); err != nil {
			return done, err
		}
	}
	done.results.Sources = slices.Compact(slices.Sorted(slices.Values(append(tables.sources, before.Sources...))))
	done.results.Pieces, err = before.store(ctx, r.space, r.env.Owner, sp.path(resultsFile), r.fence())
	return done, err
}

// runTimes defines the functions that give a run its times. Without a last run
// that is the start of 1970, and without a tick it is this run.
func runTimes(this, last, tick time.Time) []string {
	define := func(name string, t time.Time) string {
		return fmt.Sprintf("CREATE TEMP MACRO %s() AS make_timestamp_ns(%d)", name, t.UnixNano())
	}
	if last.IsZero() {
		last = time.Unix(0, 0)
	}
	if tick.IsZero() {
		tick = this
	}
	return []string{define("this_run", this), define("last_run", last), define("scheduled_run", tick)}
}

func readWrites(path, typeName string) (writes []space.Op, _ error) {
	output, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	size := 0
	err = eachRow(output, func(row space.Fields) error {
		if size += row.Size() + len(typeName); size > MaxWrittenSize || len(writes) == MaxWrittenRows {
			return space.ErrTooLarge.Errorf("a run can write at most %d entries of %s in all; narrow the last SELECT", MaxWrittenRows, sizeText(MaxWrittenSize))
		}
		writes = append(writes, space.WriteOp{Type: typeName, Fields: row})
		return nil
	})
	return writes, err
}
