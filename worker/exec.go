package worker

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tuplegrid/tuplegrid/space"
)

// exec is the Handler that runs the program once for a job.
func (p *program) exec(ctx context.Context, job *Job) (space.Fields, error) {
	c, err := p.start(false)
	if err != nil {
		return space.Fields{}, err
	}
	defer c.end(0)
	defer context.AfterFunc(ctx, c.kill)()
	input := appendInput(nil, job)
	go func() {
		defer c.stdin.Close()
		_, _ = c.stdin.Write(input) // a program need not read it
	}()
	output, _ := io.ReadAll(io.LimitReader(c.stdout, maxOutput+1)) // only drainTime fails it
	if len(output) > maxOutput {
		return space.Fields{}, errTooMuchOutput
	}
	<-c.exited
	answer, err := parseOutput(output, p.secrets)
	if c.status != nil && answer.Get("_error").IsNull() {
		return space.Fields{}, c.failure()
	} else if err != nil {
		return space.Fields{}, err
	}
	return p.resultOf(job, answer)
}

// Daemon returns the function that runs the program of a run action. When its
// context ends, the program gets SIGTERM and, after the grace period, SIGKILL.
// If the program ends before that, the error says how.
func (s *Spec) Daemon(rt Runtime) (func(context.Context) error, error) {
	if len(s.Action.Run) == 0 {
		return nil, errors.New("only a run action is a daemon")
	}
	action, secrets, err := s.Action.resolve(rt)
	if err != nil {
		return nil, err
	}
	p, err := newProgram(&action, rt, secrets)
	if err != nil {
		return nil, errors.New(secrets.hide(err.Error()))
	}
	return func(ctx context.Context) error {
		c, err := p.start(true)
		if err != nil {
			return errors.New(secrets.hide(err.Error()))
		}
		defer c.end(cmp.Or(s.Grace, DefaultGrace))
		select {
		case <-c.exited:
			return c.failure()
		case <-ctx.Done():
			terminateGroup(c.process)
			return nil
		}
	}, nil
}
