package rulebench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	writeBatch = 2000
	demotions  = 51
	patience   = time.Minute

	// In these, % stands for a name of the run's own. The window goes by event
	// time, so that it holds what it does in the engine alone.
	descriptorText = `
name: bench-%
lifecycles:
  bench-%: {initial: Testing, states: {Testing: {Promote: Production}, Production: {Demote: Testing}}}
rules:
  window: {file: window.siddhi, consume: [BenchCall%], clock: {field: ts, idle: 1h}}
  demote: demote.siddhi
`
	demoteRule = `define stream RegistryActivity (operation string, artifact string, lifecycle string, state string, since long);
		from RegistryActivity[lifecycle == 'bench-%' and operation == 'update' and state == 'Production']#window.time(2 min)
		select artifact, 'Demote' as action, state as fromState, since, count() as updates
		group by artifact, since having updates >= 3 insert into LifecycleChange;`
)

// ThroughNode deploys two rules, times them, and undeploys them.
func ThroughNode(ctx context.Context, s space.Space) (results []Result, err error) {
	id := strings.ToLower(rand.Text()[:6])
	own := strings.NewReplacer("%", id, "ApiCall", "BenchCall"+id, "into Out", "into BenchOut"+id)
	files := fstest.MapFS{}
	for name, text := range map[string]string{"bench.yaml": descriptorText, "window.siddhi": window.source, "demote.siddhi": demoteRule} {
		files[name] = &fstest.MapFile{Data: []byte(own.Replace(text))}
	}
	plan, err := cluster.Loader().Load(descriptor.Source{Files: files, File: "bench.yaml"})
	if err != nil {
		return nil, err
	} else if _, err := grid.Deploy(ctx, s, plan); err != nil {
		return nil, err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		_, undeployErr := grid.Undeploy(ctx, s, plan.Name)
		_, clearErr := space.Do(ctx, s, space.ClearOp{Templates: []space.Template{space.Match("BenchOut" + id)}})
		err = errors.Join(err, undeployErr, clearErr)
	}()
	if _, err := grid.Await(ctx, s, plan.Name); err != nil {
		return nil, err
	}
	for _, measure := range []func(context.Context, space.Space, string) (Result, error){demotion, throughput} {
		result, err := measure(ctx, s, id)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

// throughput times the window workload from its first write until its last row
// has been taken.
func throughput(ctx context.Context, s space.Space, id string) (Result, error) {
	writes := make([]space.Op, window.want.Events)
	for i := range writes {
		_, fields := call(i)
		writes[i] = space.WriteOp{Type: "BenchCall" + id, Fields: space.NewFields(append(fields, space.F("ts", firstTime+i))...)}
	}
	var rows, sum int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error {
		for len(writes) > 0 {
			n := min(writeBatch, len(writes))
			if _, err := space.Do(ctx, s, writes[:n]...); err == nil {
				writes = writes[n:]
			} else if !errors.Is(err, space.ErrFull) { // which lasts until the rule catches up
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		take := space.Command{Ops: []space.Op{space.TakeOp{Search: space.Find(space.Match("BenchOut"+id), writeBatch)}}, Wait: patience}
		for rows < window.want.Rows {
			reply, err := s.Do(ctx, take)
			if err != nil {
				return err
			} else if len(reply.Last().Entries) == 0 {
				break
			}
			for _, e := range reply.Last().Entries {
				rows, sum = rows+1, sum+e.Fields.Get("v").Int()
			}
		}
		return window.verify(rows, sum)
	})
	result, err := window.want, group.Wait()
	result.Workload, result.PerSecond = "window, through a node", float64(result.Events)/time.Since(start).Seconds()
	return result, err
}

// demotion times artifacts from the start of their third update until they are
// read as demoted.
func demotion(ctx context.Context, s space.Space, id string) (Result, error) {
	times := make([]time.Duration, demotions)
	for i := range times {
		name := fmt.Sprint("bench-", id, "-", i)
		if _, err := registry.Create(ctx, s, name, "bench-"+id, space.Fields{}); err != nil {
			return Result{}, err
		} else if _, err := registry.Do(ctx, s, name, "Promote"); err != nil {
			return Result{}, err
		}
		var start time.Time
		for version := range 3 {
			start = time.Now()
			if _, err := registry.Update(ctx, s, name, space.NewFields(space.F("version", version))); err != nil {
				return Result{}, err
			}
		}
		if _, err := space.Read[registry.Artifact](ctx, s, space.WithUnique(name), space.Eq("state", "Testing"), space.Wait(patience)); err != nil {
			return Result{}, fmt.Errorf("%s was not demoted: %w", name, err)
		}
		times[i] = time.Since(start)
		if _, err := registry.Delete(ctx, s, name); err != nil {
			return Result{}, err
		}
	}
	return Result{Workload: "third update to demotion", Events: 3 * demotions, Rows: demotions, P50: median(times).Seconds() * 1000}, nil
}
