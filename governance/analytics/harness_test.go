package analytics_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	_ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const patience = 2 * time.Minute

// A fixture is a space in memory, with an engine that runs real children.
type fixture struct {
	*spacetest.Space
	t      testing.TB
	dir    string
	engine *analytics.Engine
}

func newFixture(t testing.TB) *fixture {
	if !analytics.Available() {
		t.Skip("SQL needs cgo")
	}
	dir := filepath.Join(t.TempDir(), "a [b]*'s") // no part of the path may be read as a pattern
	return &fixture{Space: spacetest.NewLive(t), t: t, dir: dir, engine: analytics.NewEngine(dir)}
}

// lead runs the deployed services on s, as a leader does, until stop is called.
func (f *fixture) lead(s space.Space) (stop func()) {
	coordinator := grid.Coordinator{Name: "test", Log: slog.New(slog.DiscardHandler), Services: map[string]grid.ServiceFunc{
		analytics.Kind: f.engine.Serve, archive.Kind: archive.Run,
	}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = coordinator.Run(ctx, s) })
	stop = func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// write writes entries, each given as JSON or as Fields.
func (f *fixture) write(typeName string, entries ...any) {
	f.t.Helper()
	writes := make([]space.WriteOp, len(entries))
	for i, entry := range entries {
		writes[i].Type = typeName
		if text, ok := entry.(string); ok {
			f.check(writes[i].Fields.UnmarshalJSON([]byte(text)))
		} else {
			writes[i].Fields, _ = entry.(space.Fields)
		}
	}
	_, err := space.WriteBatch(f.t.Context(), f, writes)
	f.check(err)
}

// rows returns a query's rows as JSON, with spaces between them.
func (f *fixture) rows(caller, sql string) (string, error) {
	result, err := f.engine.Query(f.t.Context(), f, caller, analytics.Query{SQL: sql})
	texts := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		texts[i] = row.String()
	}
	return strings.Join(texts, " "), err
}

func (f *fixture) expect(sql, want string) {
	f.t.Helper()
	f.expectAs("", sql, want)
}

func (f *fixture) expectAs(caller, sql, want string) {
	f.t.Helper()
	if got, err := f.rows(caller, sql); err != nil || got != want {
		f.t.Errorf("%s\n got %s, %v\nwant %s", sql, got, err, want)
	}
}

func (f *fixture) refused(err error, code space.Code, text string) {
	f.t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) {
		f.t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) count(typeName string) int64 {
	f.t.Helper()
	reply, err := space.Do(f.t.Context(), f, space.CountOp{Templates: []space.Template{space.Match(typeName)}, Status: space.Live})
	f.check(err)
	return reply.Last().Count
}

// storeActivity deploys the activity store, with Call as a kind of activity.
func (f *fixture) storeActivity() {
	f.t.Helper()
	plan := &grid.Plan{Name: "activity"}
	f.check(archive.Add(plan, archive.Settings{}))
	f.check(grid.Declare(plan, "Call", space.Type{Name: "Call", Extends: "Activity"}))
	_, err := grid.Deploy(f.t.Context(), f, plan)
	f.check(err)
}

func (f *fixture) awaitPacked() {
	f.t.Helper()
	f.await("activity to be packed", func() bool { return f.count("Activity") == 0 })
}

func (f *fixture) save(script analytics.Script) {
	f.t.Helper()
	_, err := analytics.Save(f.t.Context(), f, script)
	f.check(err)
}

func (f *fixture) run(name string, want analytics.Outcome) analytics.Run {
	f.t.Helper()
	run, err := analytics.RunNow(f.t.Context(), f, name)
	if f.check(err); run.Status != want {
		f.t.Fatalf("got %+v, want it %s", run, want)
	}
	return run
}

func (f *fixture) runs(name string) []analytics.Run {
	f.t.Helper()
	runs, err := analytics.Runs(f.t.Context(), f, name)
	f.check(err)
	return runs
}
