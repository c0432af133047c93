package worker

import (
	"context"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// A Relay makes a worker a node of a network: it filters entries, and passes
// results on. An action that returns a list of maps under _results has one
// result for each, and so may have none.
type Relay struct {
	// When, if set, drops an entry for which it is false, without the action.
	When string `space:",omitempty"`
	// Send names the queues that get each result.
	Send []string `space:",omitempty"`
	// Write names the types under which each result is written. One that is
	// sent has the first of them, or else its entry's.
	Write []string `space:",omitempty"`
	// Processed is a type under which each entry is written, dropped or not.
	Processed string `space:",omitempty"`
}

func (r *Relay) work(act Handler) (_ WorkFunc, err error) {
	var when *expr.Expr
	if r.When != "" {
		when, err = expr.Compile(r.When)
	}
	return func(ctx context.Context, job *Job, ops []space.Op) ([]space.Op, error) {
		if ops = append(ops, space.CompleteOp{Claim: job.Claim()}); r.Processed != "" {
			ops = append(ops, space.WriteOp{Type: r.Processed, Fields: job.Fields})
		}
		if when != nil {
			if holds, err := when.Holds(job.Fields); !holds || err != nil {
				return ops, err
			}
		}
		result, err := act(ctx, job)
		if err != nil {
			return ops, err
		}
		results, several := result.Lookup("_results")
		if !several {
			return r.pass(ops, job, result), nil
		} else if results.Kind() != space.KindList {
			return ops, errResults
		}
		size := 0
		for item := range results.Items() {
			from := len(ops)
			if item.Kind() != space.KindMap {
				return ops, errResults
			}
			ops = r.pass(ops, job, item.Fields())
			if size += payload(ops[from:]); size > 2*batchBytes {
				return ops, Permanent(errors.New("the results of one entry are over the limit of 8 MiB"))
			}
		}
		return ops, nil
	}, err
}

var errResults = errors.New("_results must be a list of objects")

func (r *Relay) pass(ops []space.Op, job *Job, result space.Fields) []space.Op {
	fields, sentAs := job.Fields.Merge(result), job.Type
	for i, typeName := range r.Write {
		if ops = append(ops, space.WriteOp{Type: typeName, Fields: fields}); i == 0 {
			sentAs = typeName
		}
	}
	for _, queue := range r.Send {
		ops = append(ops, space.SendOp{Queue: queue, Type: sentAs, Fields: fields})
	}
	return ops
}
