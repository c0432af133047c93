package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
	"github.com/tuplegrid/tuplegrid/worker/internal/confine"
)

// A Runtime is what a host gives the workers that it builds.
type Runtime struct {
	Handlers map[string]Handler
	// Dir is where programs run. It defaults to the working directory.
	Dir string
	// Secret finds the value of ${secret:NAME}. It defaults to os.LookupEnv.
	Secret func(name string) (string, bool)
	// Output, if set, hears each line that a program logs, less any secrets.
	Output func(line string)
	// Confine, which a grid.Host sets, limits what programs can read.
	Confine *confine.Policy
}

// Build returns the worker that the spec describes. It fails if the host lacks
// the handler, the program or a secret, so that no entry pays for that.
func (s *Spec) Build(rt Runtime) (*Worker, error) {
	w := &Worker{Name: s.Name, Take: []space.Template{s.Take}, Options: s.Options}
	action, secrets, err := s.Action.resolve(rt)
	if err != nil {
		return nil, err
	}
	w.secrets = secrets
	handler, err := w.handlerOf(s.Action.Kind(), &action, rt)
	if err != nil {
		return nil, errors.New(secrets.hide(err.Error()))
	}
	act := func(ctx context.Context, job *Job) (space.Fields, error) {
		job.Env = action.Env
		result, err := handler(ctx, job)
		if err == nil && secrets.leaked(result, job.Fields) {
			err = Permanent(errors.New("the result holds a secret, and secrets are never stored; pass a value that is no secret with --set"))
		}
		return result, err
	}
	if s.Relay != nil {
		w.Work, err = s.Relay.work(act)
	} else {
		w.Work, err = s.work(act)
	}
	if err != nil {
		return nil, err
	}
	if s.Overdue {
		w.newFeed = func() feed { return (&sweeper{worker: w, spec: s}).next }
	} else if s.Await != nil {
		w.newFeed = func() feed { return (&joiner{worker: w, spec: s}).next }
	}
	return w, nil
}

func (s *Spec) work(act Handler) (WorkFunc, error) {
	finish, err := s.finisher()
	return func(ctx context.Context, job *Job, ops []space.Op) ([]space.Op, error) {
		var awaited space.Fields
		switch {
		case s.expired(job):
			return job.settle(ops, space.AdvanceOp{Claim: job.Claim(), Set: space.NewFields(space.F(s.Field, s.Expire.To))}), nil
		case s.Overdue:
			return append(ops, job.release()...), nil
		case job.Awaited != nil:
			awaited = job.Awaited.Fields.Without(s.Await.By, s.Field)
			job.Fields = job.Fields.Merge(awaited)
			ops = append(ops, space.CompleteOp{Claim: job.Awaited.Claim()})
		case s.Await != nil:
			return ops, Permanent(fmt.Errorf("the field %s is missing, so no %s can match", s.Await.By, s.Await.Type))
		}
		result, err := act(ctx, job)
		if err != nil {
			return ops, err
		} else if job.Awaited != nil {
			result = awaited.Merge(result)
		}
		return finish(job, result, ops)
	}, err
}

// expired reports whether a job's time is up. An awaited entry that came in
// time counts, however late the two are paired.
func (s *Spec) expired(job *Job) bool {
	if s.Expire == nil {
		return false
	}
	deadline := job.Clock.Add(s.Expire.After)
	return job.claimed >= deadline && (job.Awaited == nil || job.Awaited.Clock > deadline)
}

// A finisher appends the operations that settle a job with its result.
type finisher func(job *Job, result space.Fields, ops []space.Op) ([]space.Op, error)

func (s *Spec) finisher() (finisher, error) {
	switch {
	case len(s.To) > 0:
		return s.router()
	case s.Keep:
		return func(job *Job, result space.Fields, ops []space.Op) ([]space.Op, error) {
			if space.Map(job.Fields.Merge(result)).Equal(space.Map(job.Fields)) {
				return ops, fmt.Errorf("the result changes nothing, so %s would take the entry forever: narrow its template, %s", s.Name, s.Take)
			}
			return append(ops, space.AdvanceOp{Claim: job.Claim(), Set: result}), nil
		}, nil
	default:
		return func(job *Job, result space.Fields, ops []space.Op) ([]space.Op, error) {
			if ops = append(ops, space.CompleteOp{Claim: job.Claim()}); s.Write != "" {
				ops = append(ops, space.WriteOp{Type: s.Write, Fields: job.Fields.Merge(result)})
			}
			return ops, nil
		}, nil
	}
}

// router returns the finisher that picks an entry's next state.
func (s *Spec) router() (_ finisher, err error) {
	conditions := make([]*expr.Expr, len(s.To))
	for i, branch := range s.To {
		if branch.When != "" {
			if conditions[i], err = expr.Compile(branch.When); err != nil {
				return nil, err
			}
		}
	}
	return func(job *Job, result space.Fields, ops []space.Op) ([]space.Op, error) {
		for i, when := range conditions {
			if when != nil {
				if holds, err := when.Holds(job.Fields.Merge(result)); err != nil {
					return ops, err
				} else if !holds {
					continue
				}
			}
			return append(ops, space.AdvanceOp{Claim: job.Claim(), Set: result.With(s.Field, space.String(s.To[i].State))}), nil
		}
		return ops, Permanent(fmt.Errorf("no branch of %s applies: give the last one no condition", s.Name))
	}, nil
}

// handlerOf returns the Handler of an action whose secrets are resolved. Its
// kind is that from before, since a secret may be empty.
func (w *Worker) handlerOf(kind string, a *Action, rt Runtime) (Handler, error) {
	switch kind {
	case "handler":
		if handler := rt.Handlers[a.Handler]; handler != nil {
			return handler, nil
		}
		return nil, fmt.Errorf("no handler %s is registered", a.Handler)
	case "exec":
		p, err := newProgram(a, rt, w.secrets)
		return p.exec, err
	case "pipe":
		p, err := newProgram(a, rt, w.secrets)
		pipe := &pipe{program: p}
		w.cleanUp = pipe.close
		return pipe.ask, err
	case "http":
		e, err := newEndpoint(a, w.secrets)
		if err != nil {
			return nil, err
		}
		w.cleanUp = e.transport.CloseIdleConnections
		return e.post, nil
	case "run":
		return nil, errors.New("a run action takes no entries: start it with Spec.Daemon")
	default:
		return setAction(a.Set)
	}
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

// Probe returns the refusal, if any, that the worker's claims would meet.
func (s *Spec) Probe(ctx context.Context, in space.Space) error {
	templates := []space.Template{s.Take}
	if s.Await != nil {
		templates = append(templates, space.Match(s.Await.Type))
	}
	for i := range templates {
		templates[i].ID = noEntry
	}
	_, err := space.Do(ctx, in, space.ClaimOp{Search: space.Search{Templates: templates}})
	return err
}
