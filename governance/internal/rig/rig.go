// Package rig runs descriptors on an in-memory space, for the tests and examples
// of the governance packages.
package rig

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Patience bounds each wait. It is long, so that a busy machine fails no test.
const Patience = time.Minute

// A Platform is what a rig can deploy and run.
type Platform struct {
	Sections []descriptor.Section
	Finish   []func(*descriptor.Doc)
	Services map[string]grid.ServiceFunc
	Handlers map[string]worker.Handler
}

// Load compiles a descriptor. Its files are given as names and contents in turn.
func (p Platform) Load(text string, files ...string) (*grid.Plan, error) {
	folder := fstest.MapFS{"test.yaml": {Data: []byte(text)}}
	for i := 0; i < len(files); i += 2 {
		folder[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return (&descriptor.Loader{Sections: p.Sections, Finish: p.Finish}).Load(descriptor.Source{Files: folder, File: "test.yaml"})
}

// runners returns a new coordinator and a new host.
func (p Platform) runners(log *slog.Logger) []func(context.Context, space.Space) error {
	return []func(context.Context, space.Space) error{
		(&grid.Coordinator{Name: "rig", Services: p.Services, Log: log}).Run,
		(&grid.Host{Name: "rig", Handlers: p.Handlers, Log: log}).Run,
	}
}

// A Rig is a space with a coordinator and a host. Its methods fail the test.
type Rig struct {
	*spacetest.Space
	t        testing.TB
	platform Platform
	stop     func()
}

// Start runs a platform on a space until the test ends.
func (p Platform) Start(t testing.TB, s *spacetest.Space) *Rig {
	r := &Rig{Space: s, t: t, platform: p}
	r.Resume()
	t.Cleanup(r.Halt)
	return r
}

// Halt stops the coordinator and the host, as if their node had gone.
func (r *Rig) Halt() { r.stop() }

// Resume starts a new coordinator and host.
func (r *Rig) Resume() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range r.platform.runners(slog.New(slog.DiscardHandler)) {
		running.Go(func() {
			if err := run(ctx, r.Space); err != nil && ctx.Err() == nil {
				r.t.Errorf("the rig stopped: %v", err)
			}
		})
	}
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

// Must fails the test if there is an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Deploy deploys a descriptor, with files as in Load.
func (r *Rig) Deploy(text string, files ...string) []grid.Change {
	r.t.Helper()
	plan, err := r.platform.Load(text, files...)
	r.Must(err)
	changes, err := grid.Deploy(r.t.Context(), r.Space, plan)
	r.Must(err)
	return changes
}

// Fields parses a JSON object.
func (r *Rig) Fields(json string) space.Fields {
	r.t.Helper()
	v, err := space.ParseJSON([]byte(json))
	r.Must(err)
	return v.Fields()
}

// Write writes entries of a type, given as JSON objects, in one command.
func (r *Rig) Write(typeName string, objects ...string) {
	r.t.Helper()
	writes := make([]space.WriteOp, len(objects))
	for i, object := range objects {
		writes[i] = space.WriteOp{Type: typeName, Fields: r.Fields(object)}
	}
	_, err := space.WriteBatch(r.t.Context(), r.Space, writes)
	r.Must(err)
}

// Entries returns what a template matches, of a status.
func (r *Rig) Entries(t space.Template, status space.Status) (entries []space.Entry) {
	r.t.Helper()
	for e, err := range space.Scan(r.t.Context(), r.Space, space.ReadOp{Search: space.Find(t, 0), Status: status, Trail: true}) {
		r.Must(err)
		entries = append(entries, e)
	}
	return entries
}

// Status returns that of all workers and services, by name.
func (r *Rig) Status() map[string]grid.WorkerStatus {
	r.t.Helper()
	all, err := grid.Status(r.t.Context(), r.Space, "")
	r.Must(err)
	byName := map[string]grid.WorkerStatus{}
	for _, w := range all {
		byName[w.Name] = w
	}
	return byName
}

// Await polls until get returns want.
func Await[T comparable](r *Rig, want T, get func() T) {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(2 * time.Millisecond) {
		if got := get(); got == want {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting:\n got %v\nwant %v\nstatus: %+v", got, want, r.Status())
		}
	}
}
