package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

func init() {
	peers["temporal"] = peer{"temporal", "dev server, 1 node, SQLite WAL with synchronous=FULL", startTemporal}
}

// temporal runs each order as a workflow of three activities.
type temporal struct {
	client.Client
	closed chan func() (bench.Payload, error)
}

func advanceActivity(e []byte) ([]byte, error) { return bench.Payload(e).Advanced(), nil }

func orderWorkflow(ctx workflow.Context, e []byte) ([]byte, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range bench.ClosedStage {
		if err := workflow.ExecuteActivity(ctx, advanceActivity, e).Get(ctx, &e); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func startTemporal(ctx context.Context, r *run) (any, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	// The server must not call home.
	if err := os.Setenv("TEMPORAL_VERSION_CHECK_DISABLED", "1"); err != nil {
		return nil, err
	}
	if err := r.launch("server", "start-dev", "--headless", "--ip", host, "--port", ports[0],
		"--log-level", "error", "--db-filename", "temporal.db",
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		"--dynamic-config-value", "system.enableActivityEagerExecution=true",
		"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1",
		"--dynamic-config-value", "matching.numTaskqueueWritePartitions=1"); err != nil {
		return nil, err
	}
	t := &temporal{closed: make(chan func() (bench.Payload, error), r.n)}
	if err := await(ctx, func(ctx context.Context) (err error) {
		t.Client, err = client.DialContext(ctx, client.Options{HostPort: host + ":" + ports[0], Logger: slog.New(slog.DiscardHandler)})
		return err
	}); err != nil {
		return nil, err
	}
	r.onShutdown(t.Close)
	w := worker.New(t.Client, "orders", worker.Options{MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 8})
	w.RegisterWorkflow(orderWorkflow)
	w.RegisterActivity(advanceActivity)
	if err := w.Start(); err != nil {
		return nil, err
	}
	r.onShutdown(w.Stop)
	// The first workflow waits for the server's lazy start-up.
	if err := t.Submit(ctx, []bench.Payload{bench.NewPayload(0)}); err != nil {
		return nil, err
	}
	_, err = t.Collect(ctx, 1)
	return t, err
}

func (t *temporal) Submit(ctx context.Context, orders []bench.Payload) error {
	var g errgroup.Group
	for _, e := range orders {
		g.Go(func() error {
			run, err := t.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
				ID: fmt.Sprint(e.ID()), TaskQueue: "orders", EnableEagerStart: true,
			}, orderWorkflow, []byte(e))
			if err != nil {
				return err
			}
			go func() {
				var out []byte
				err := run.Get(ctx, &out)
				t.closed <- func() (bench.Payload, error) { return out, err }
			}()
			return nil
		})
	}
	return g.Wait()
}

// Advance idles: the SDK's worker polls for activities by itself.
func (t *temporal) Advance(ctx context.Context, _, _ int) error {
	<-ctx.Done()
	return nil
}

func (t *temporal) Collect(ctx context.Context, _ int) ([]bench.Payload, error) {
	results, err := bench.Receive(ctx, t.closed, 1)
	if err != nil {
		return nil, err
	}
	e, err := results[0]()
	return []bench.Payload{e}, err
}

// Count checks nothing: Temporal keeps closed workflows by design.
func (t *temporal) Count(context.Context) (int64, error) { return 0, nil }
