// Package worker runs work on entries.
//
// A Worker claims entries, runs a function on each, and commits the outcome
// with the claim in one command. Effects in the space therefore happen exactly
// once. Effects outside it may repeat, and can be told by Job.IdempotencyKey.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Job is a claimed entry.
type Job struct {
	*space.Entry
	// Awaited is the entry that a step waited for. Its fields are already
	// merged into the job's.
	Awaited *space.Entry
	// Env holds the worker's env, with its secrets resolved. It is shared, and
	// must not be changed.
	Env map[string]string
	// Log writes to the worker's log, which `space logs` shows.
	Log *slog.Logger

	claimed space.Instant
}

// IdempotencyKey is the same for each attempt at this step of this entry, and
// differs from that of any other.
func (j *Job) IdempotencyKey() string {
	return fmt.Sprintf("%s-%d-%d", j.ID, j.Version, j.Time.UnixMilli())
}

// settle appends the operation that ends the job's claim, and gives back the
// entry that it awaited.
func (j *Job) settle(ops []space.Op, op space.Op) []space.Op {
	if ops = append(ops, op); j.Awaited != nil {
		ops = append(ops, space.ReleaseOp{Claim: j.Awaited.Claim()})
	}
	return ops
}

func (j *Job) release() []space.Op { return j.settle(nil, space.ReleaseOp{Claim: j.Claim()}) }

func (j *Job) renewals() []space.Op {
	ops := []space.Op{space.RenewOp{Claim: j.Claim()}}
	if j.Awaited != nil {
		ops = append(ops, space.RenewOp{Claim: j.Awaited.Claim()})
	}
	return ops
}

// A Handler does the work of one step, and returns fields to merge into the
// entry. An error fails the attempt. Its context ends when the attempt times
// out, the claim is lost, or the worker's grace period is over.
type Handler func(ctx context.Context, job *Job) (space.Fields, error)

// Handle makes a Handler of a function on structs. An entry that does not fit
// In fails permanently.
func Handle[In, Out any](f func(context.Context, In) (Out, error)) Handler {
	return func(ctx context.Context, job *Job) (space.Fields, error) {
		var in In
		if err := job.Fields.Decode(&in); err != nil {
			return space.Fields{}, Permanent(err)
		}
		out, err := f(ctx, in)
		if err != nil {
			return space.Fields{}, err
		}
		return space.Marshal(out)
	}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a failure that no retry can mend: the entry is dead at once.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err is, or wraps, a result of Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }
