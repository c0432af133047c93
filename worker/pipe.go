package worker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tuplegrid/tuplegrid/space"
)

// pipeCapacity is what can be written to any system's pipe without blocking.
const pipeCapacity = 4 << 10

var errOutOfStep = errors.New("the program must print exactly one line for each that it reads, with logs on stderr")

// A reaction is what a program does on being sent the first byte of a line.
type reaction int

const (
	reading reaction = iota
	printed
	ended
)

// An unreadError is the failure of a program that ended before it read a line.
type unreadError struct{ error }

// A pipe is a long-lived program that answers a line with a line. It starts
// with its first job, and again after anything that may have put it out of step.
type pipe struct {
	program *program

	mu      sync.Mutex
	child   *child // nil while none runs
	answers *bufio.Reader
	buffer  []byte
}

// ask is the pipe's Handler.
func (p *pipe) ask(ctx context.Context, job *Job) (space.Fields, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child != nil && p.child.hasExited() {
		p.stop()
	}
	used := p.child != nil
	result, err := p.askOnce(ctx, job)
	if _, unread := errors.AsType[unreadError](err); unread && used && ctx.Err() == nil {
		return p.askOnce(ctx, job) // its end was no fault of this entry's
	}
	return result, err
}

func (p *pipe) askOnce(ctx context.Context, job *Job) (space.Fields, error) {
	if p.child == nil {
		c, err := p.program.start(false)
		if err != nil {
			return space.Fields{}, err
		}
		p.child, p.answers = c, bufio.NewReader(c.stdout)
	}
	spared := context.AfterFunc(ctx, p.child.kill)
	answer, err := p.exchange(job)
	if !spared() || err != nil {
		p.child.kill()
		p.stop()
	}
	if err != nil {
		return space.Fields{}, err
	}
	return p.program.resultOf(job, answer)
}

func (p *pipe) exchange(job *Job) (space.Fields, error) {
	p.buffer = appendInput(p.buffer[:0], job)
	if err := p.send(p.buffer); err != nil {
		return space.Fields{}, err
	}
	p.buffer = p.buffer[:0]
	for more := true; more; {
		part, isPrefix, err := p.answers.ReadLine()
		if err != nil {
			p.child.end(abortTime)
			return space.Fields{}, p.child.failure()
		} else if p.buffer, more = append(p.buffer, part...), isPrefix; len(p.buffer) > maxOutput {
			return space.Fields{}, errTooMuchOutput
		}
	}
	answer, err := parseOutput(p.buffer, p.program.secrets)
	if err != nil {
		return answer, err
	}
	id := answer.Get("_meta.id")
	if len(trimOutput(p.buffer)) == 0 || p.answers.Buffered() > 0 || !id.IsNull() && id.Text() != job.sourceID() {
		return answer, errOutOfStep
	}
	return answer, nil
}

// send writes a line. A program that reads its first byte has finished with the
// line before and knows nothing of this one, so what it has printed by then is
// no answer, however late it came.
func (p *pipe) send(line []byte) error {
	rest, r := p.child.beginLine(line)
	switch r {
	case reading:
	case ended:
		p.child.end(abortTime)
		return unreadError{p.child.failure()}
	case printed:
		_, _ = p.answers.Peek(1) // there is something to read
		// A program such as cat echoes the first byte at once.
		if early, _ := p.answers.Peek(p.answers.Buffered()); len(early) > 1 {
			return fmt.Errorf("%w, but before this entry it printed %s", errOutOfStep, p.program.secrets.excerpt(early, maxQuote))
		}
	}
	// If a write fails, the program has ended, which the read reports.
	if len(line) <= pipeCapacity {
		_, _ = p.child.stdin.Write(rest)
	} else {
		// The program may start to answer before it has read all.
		stdin, input := p.child.stdin, bytes.Clone(rest)
		go func() { _, _ = stdin.Write(input) }()
	}
	return nil
}

// stop ends the program's input, and gives it a moment to finish.
func (p *pipe) stop() {
	closeAll(p.child.stdin)
	p.child.end(abortTime)
	p.child = nil
}

func (p *pipe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child != nil {
		p.stop()
	}
}
