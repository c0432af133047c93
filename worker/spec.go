package worker

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// A Spec describes a worker as data, so that it can be stored in the space and
// run on any host.
type Spec struct {
	Name   string
	Take   space.Template
	Action Action `space:",omitempty"`
	// To, if set, keeps the entry: the result is merged into it, and Field
	// gets the state of the first branch that applies.
	To    []Branch `space:",omitempty"`
	Field string   `space:",omitempty"`
	// Write, for an entry that is consumed, is the type of an entry to write,
	// with its fields and the result merged.
	Write string `space:",omitempty"`
	Options
	// Instances is how many run at once, over all hosts.
	Instances int `space:",omitempty"`
	// Hosts are the labels that a host must have.
	Hosts []string `space:",omitempty"`
}

// A Branch is a state to go to, if a condition on the merged fields holds.
type Branch struct {
	State string
	When  string `space:",omitempty"`
}

// An Action is what a worker does to an entry. At most one part is set.
type Action struct {
	// Set assigns in order, so each expression sees those before it.
	Set []Assignment `space:",omitempty"`
	// Handler names a Go function that a host has registered.
	Handler string `space:",omitempty"`
}

// An Assignment gives a field the value of an expression.
type Assignment struct{ Field, Expr string }

// Build returns the worker that the spec describes.
func (s *Spec) Build(handlers map[string]Handler) (*Worker, error) {
	act, err := s.Action.build(handlers)
	if err != nil {
		return nil, err
	}
	route, err := s.router()
	if err != nil {
		return nil, err
	}
	work := func(ctx context.Context, job *Job, ops []space.Op) ([]space.Op, error) {
		result, err := act(ctx, job)
		switch {
		case err != nil:
			return ops, err
		case len(s.To) > 0:
			state, err := route(job.Fields, result)
			return append(ops, space.AdvanceOp{Claim: job.Claim(), Set: result.With(s.Field, space.String(state))}), err
		case s.Write != "":
			return append(ops, space.CompleteOp{Claim: job.Claim()}, space.WriteOp{Type: s.Write, Fields: job.Fields.Merge(result)}), nil
		default:
			return append(ops, space.CompleteOp{Claim: job.Claim()}), nil
		}
	}
	return &Worker{Name: s.Name, Take: []space.Template{s.Take}, Work: work, Options: s.Options}, nil
}

// router returns the function that picks an entry's next state.
func (s *Spec) router() (func(fields, result space.Fields) (string, error), error) {
	conditions := make([]*expr.Expr, len(s.To))
	for i, branch := range s.To {
		var err error
		if branch.When != "" {
			if conditions[i], err = expr.Compile(branch.When); err != nil {
				return nil, err
			}
		}
	}
	return func(fields, result space.Fields) (string, error) {
		for i, when := range conditions {
			if when == nil {
				return s.To[i].State, nil
			} else if holds, err := when.Holds(fields.Merge(result)); holds || err != nil {
				return s.To[i].State, err
			}
		}
		return "", Permanent(fmt.Errorf("no branch of %s applies: give the last one no condition", s.Name))
	}, nil
}

func (a *Action) build(handlers map[string]Handler) (Handler, error) {
	if a.Handler == "" {
		return setAction(a.Set)
	} else if handler := handlers[a.Handler]; handler != nil {
		return handler, nil
	}
	return nil, fmt.Errorf("no handler %s is registered", a.Handler)
}

func setAction(assignments []Assignment) (Handler, error) {
	values := make([]*expr.Expr, len(assignments))
	for i, a := range assignments {
		var err error
		if values[i], err = expr.Compile(a.Expr); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, job *Job) (result space.Fields, _ error) {
		for i, value := range values {
			v, err := value.Eval(job.Fields.Merge(result))
			if err != nil {
				return space.Fields{}, fmt.Errorf("setting %s: %w", assignments[i].Field, err)
			}
			result = result.With(assignments[i].Field, v)
		}
		return result, nil
	}, nil
}
