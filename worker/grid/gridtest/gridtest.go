// Package gridtest runs deployments in tests, on a space that has no node, such
// as one of package spacetest.
package gridtest

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Start does for a space what a node would: it runs the provisioner and a host,
// until the test ends.
func Start(t testing.TB, s space.Space, host grid.Host) {
	t.Helper()
	coordinator := grid.Coordinator{Name: "coordinator", Log: cmp.Or(host.Log, slog.New(slog.DiscardHandler))}
	background(t, func(ctx context.Context) error { return coordinator.Run(ctx, s) })
	AddHost(t, s, host)
}

// AddHost runs a host until stop is called or the test ends. It returns once
// the host has announced itself, and stop once it has drained.
func AddHost(t testing.TB, s space.Space, host grid.Host) (stop func()) {
	t.Helper()
	host.Log = cmp.Or(host.Log, slog.New(slog.DiscardHandler))
	announced := make(chan struct{})
	announce := sync.OnceFunc(func() { close(announced) })
	stop = background(t, func(ctx context.Context) error {
		defer announce()
		return host.Run(ctx, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			if write, ok := cmd.Ops[0].(space.WriteOp); ok && write.Type == grid.HostEntries {
				defer announce()
			}
			return s.Do(ctx, cmd)
		}))
	})
	<-announced
	return stop
}

func background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Errorf("running the grid: %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Deploy deploys a plan, and returns its status once that has settled.
func Deploy(t testing.TB, s space.Space, plan *grid.Plan) []grid.WorkerStatus {
	t.Helper()
	if _, err := grid.Deploy(t.Context(), s, plan); err != nil {
		t.Fatalf("deploying %s: %v", plan.Name, err)
	}
	status, err := grid.Await(t.Context(), s, plan.Name)
	if err != nil {
		t.Fatalf("waiting for %s: %v", plan.Name, err)
	}
	return status
}
