package analytics

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/space"
)

// errCrashed reports a child that ended without an answer, for no limit of ours.
var errCrashed = errors.New("the SQL process ended unexpectedly")

// A definer returns the statements that define a table in a job's spool.
type definer func(ctx context.Context, table string) ([]string, error)

// run has a child process do a job in the spool, and returns its last report.
func (sp *spool) run(ctx context.Context, job child.Job, define definer) (child.Report, error) {
	job.Memory = sp.memory
	cmd, jobs, reports, err := startChild(ctx, sp.dir)
	if err != nil {
		return child.Report{}, fmt.Errorf("starting the SQL process: %w", err)
	}
	defer jobs.Close()
	defer reports.Close()
	report, err := converse(ctx, gob.NewEncoder(jobs), gob.NewDecoder(reports), job, define)
	if !errors.Is(err, errCrashed) {
		_ = cmd.Process.Kill() // it may have ended already
	}
	_ = cmd.Wait() // the report, or else the exit status, says how it went
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case report.OutOfMemory || cmd.ProcessState.ExitCode() == child.OutOfMemory:
		err = space.ErrTooLarge.Errorf("the SQL was stopped at its memory limit of %s; narrow it, or give it more memory", sizeText(sp.memory))
	case errors.Is(err, errCrashed):
		err = fmt.Errorf("%w: %s", err, cmd.ProcessState)
	case report.Failure != "":
		err = space.ErrInvalid.Errorf("line %d: %.2000s", report.Line, report.Failure)
	}
	return report, err
}

func converse(ctx context.Context, jobs *gob.Encoder, reports *gob.Decoder, job child.Job, define definer) (child.Report, error) {
	for sent := jobs.Encode(job); ; {
		var report child.Report
		if sent != nil || reports.Decode(&report) != nil {
			return child.Report{}, errCrashed
		} else if report.Missing == "" {
			return report, nil
		}
		definition, err := define(ctx, report.Missing)
		if err != nil {
			return child.Report{}, fmt.Errorf("line %d: %w", report.Line, err)
		}
		sent = jobs.Encode(definition)
	}
}

// startChild starts this program again, with nothing of its environment, and
// returns our ends of its pipes.
func startChild(ctx context.Context, dir string) (_ *exec.Cmd, jobs, reports *os.File, err error) {
	program := "/proc/self/exe" // still this version, if an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return nil, nil, nil, err
		}
	}
	childJobs, jobs, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer childJobs.Close()
	reports, childReports, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, jobs.Close())
	}
	defer childReports.Close()
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Env, cmd.Dir = []string{"tuplegrid-sql"}, []string{child.Marker + "=1"}, dir
	cmd.ExtraFiles = []*os.File{childJobs, childReports}
	if err := cmd.Start(); err != nil {
		return nil, nil, nil, errors.Join(err, jobs.Close(), reports.Close())
	}
	return cmd, jobs, reports, nil
}
