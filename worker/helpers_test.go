package worker_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// patience bounds each wait in real time. It is long, for a busy machine.
const patience = time.Minute

var tasks = space.Match("Task")

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// run runs a worker until stop is called or the test ends.
func run(t testing.TB, s space.Space, spec worker.Spec, rt worker.Runtime) (stop func()) {
	t.Helper()
	w := must(spec.Build(rt))(t)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(ctx, s); err != nil {
			t.Errorf("the worker stopped: %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// handle runs a worker that turns each Task into a Done.
func handle(t testing.TB, s space.Space, options worker.Options, f func(context.Context, *worker.Job) error) (stop func()) {
	t.Helper()
	handlers := map[string]worker.Handler{"f": func(ctx context.Context, job *worker.Job) (space.Fields, error) { return space.Fields{}, f(ctx, job) }}
	return run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: worker.Action{Handler: "f"}, Options: options}, worker.Runtime{Handlers: handlers})
}

func succeed(context.Context, *worker.Job) error { return nil }

func write(t testing.TB, s space.Space, op space.WriteOp) space.ID {
	t.Helper()
	op.Type = "Task"
	return must(space.Do(t.Context(), s, op))(t).Last().ID
}

// fill writes n tasks, numbered from 0 in the field n.
func fill(t testing.TB, s space.Space, n int, adjust ...func(i int, op *space.WriteOp)) {
	t.Helper()
	ops := make([]space.WriteOp, n)
	for i := range ops {
		ops[i] = space.WriteOp{Type: "Task", Fields: space.NewFields(space.F("n", i))}
		for _, f := range adjust {
			f(i, &ops[i])
		}
	}
	must(space.WriteBatch(t.Context(), s, ops))(t)
}

func number(job *worker.Job) int { return int(job.Fields.Get("n").Int()) }

func expectCount(t testing.TB, s space.Space, typeName string, status space.Status, want int64) {
	t.Helper()
	if got := must(space.Do(t.Context(), s, space.CountOp{Templates: []space.Template{space.Match(typeName)}, Status: status}))(t).Last().Count; got != want {
		t.Fatalf("%d of %s are %s, want %d", got, typeName, status, want)
	}
}

// await waits for an entry of a type and a status.
func await(t testing.TB, s space.Space, typeName string, status space.Status) space.Entry {
	t.Helper()
	read := space.ReadOp{Search: space.Find(space.Match(typeName), 1), Status: status, Trail: true}
	found := must(s.Do(t.Context(), space.Command{Ops: []space.Op{read}, Wait: patience}))(t).Last().Entries
	if len(found) == 0 {
		t.Fatalf("no %s became %s", typeName, status)
	}
	return found[0]
}

func expectContains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}
