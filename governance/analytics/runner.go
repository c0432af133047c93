package analytics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	// longestSleep bounds how late a correction of the wall clock makes a tick.
	longestSleep = 10 * time.Minute
	// maxCrashes is how often in a row a run's process may die before it fails.
	maxCrashes = 3
	// maxMissed bounds the counting of missed ticks.
	maxMissed = 100_000
)

// progress is a script's state entry. Its version fences the script's runner.
//
// A run changes Next, LastGood and Results in the command that publishes its
// rows, so a run that is cut short has not happened, and is made again.
type progress struct {
	Owner, Kind, Script string
	// Next is the oldest tick, by Cron and Zone, that no run has ended for.
	Next       time.Time
	Cron, Zone string
	// Runs counts those that have started.
	Runs     int64
	LastGood time.Time
	Results  results
}

func (progress) EntryType() string { return grid.StateEntries }

func readProgress(ctx context.Context, s space.Space, owner string) (space.Item[progress], error) {
	return space.Read[progress](ctx, s, space.WithUnique(owner), space.Eq("kind", progressKind))
}

// A runner runs one version of one script.
type runner struct {
	engine   *Engine
	env      grid.ServiceEnv
	space    space.Space // with every right
	script   declaration
	schedule *schedule.Schedule // or nil
	state    space.Item[progress]
	crashes  int
}

// Serve is the grid.ServiceFunc of scripts.
func (e *Engine) Serve(ctx context.Context, env grid.ServiceEnv) (err error) {
	r := &runner{engine: e, env: env, space: space.OnPlatform(env.Space)}
	if err := env.Config.Decode(&r.script); err != nil {
		return err
	} else if r.schedule, err = r.script.schedule(); err != nil {
		return err
	} else if err := r.takeOver(ctx); err != nil {
		return err
	}
	for {
		next, err := r.await(ctx)
		if err != nil {
			return err
		} else if err := r.run(ctx, next); err != nil {
			return err
		}
	}
}

// declared returns the script's declaration. If that is no longer the runner's
// version, it waits to be stopped, and leaves all that is due to its successor.
func (r *runner) declared(ctx context.Context) (space.Item[declaration], error) {
	declared, err := lookUp(ctx, r.space, r.script.Name)
	if errors.Is(err, space.ErrNotFound) || err == nil && (declared.Value != r.script || declared.Writer != r.env.Deployer) {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second): // it may have been changed back
		}
		err = errors.New("the script has been deployed again")
	}
	return declared, err
}

// takeOver fences off any predecessor.
func (r *runner) takeOver(ctx context.Context) error {
	declared, err := r.declared(ctx)
	if err != nil {
		return err
	}
	owner := r.env.Owner
	first := progress{Owner: owner, Kind: progressKind, Script: r.script.Name, Cron: r.script.Cron, Zone: r.script.Zone, Next: r.tickAfter(declared.Time)}
	create, err := space.NewWrite(first, space.Unique(owner))
	if err != nil {
		return err
	} else if _, err := space.Do(ctx, r.space, space.CheckOp{ID: declared.ID}, create); err != nil && !errors.Is(err, space.ErrExists) {
		return err
	}
	for err = space.ErrConflict; errors.Is(err, space.ErrConflict); {
		if r.state, err = readProgress(ctx, r.space, owner); err != nil {
			return err
		}
		state := r.state.Value
		if state.Cron != first.Cron || state.Zone != first.Zone {
			state.Cron, state.Zone, state.Next = first.Cron, first.Zone, r.tickAfter(time.Now())
		}
		_, err = r.commit(ctx, r.space, state, nil)
	}
	if err != nil {
		return err
	}
	last, err := space.Read[runRecord](ctx, r.space, space.WithUnique(r.runName(r.state.Value.Runs)))
	if errors.Is(err, space.ErrNotFound) {
		return nil
	} else if err == nil && last.Value.Status == Running {
		last.Value.Status, last.Value.Error = Interrupted, "its node stopped leading, or the script was deployed again"
		_, err = r.commit(ctx, r.space, r.state.Value, &last.Value)
	}
	r.describe(&last.Value.Run)
	return err
}

func (r *runner) tickAfter(t time.Time) time.Time {
	if r.schedule == nil {
		return time.Time{}
	}
	return r.schedule.Next(t)
}

func (r *runner) runName(number int64) string { return fmt.Sprintf("%s#run%d", r.env.Owner, number) }

// await returns the next run to make, once it is asked for or due.
func (r *runner) await(ctx context.Context) (*runRecord, error) {
	next := &runRecord{Owner: r.env.Owner, Kind: runKind, Run: Run{Script: r.script.Name, Number: r.state.Value.Runs + 1, Status: Running}}
	requests := space.ReadOp{Search: space.Find(stateOf(r.env.Owner, requestKind), 1)}
	for tick := r.state.Value.Next; ; {
		wait := space.Forever
		if !tick.IsZero() {
			wait = min(max(time.Until(tick), 0), longestSleep)
		}
		reply, err := r.space.Do(ctx, space.Command{Ops: []space.Op{requests}, Wait: wait})
		if err != nil {
			return nil, err
		} else if asked := reply.Last().Entries; len(asked) > 0 {
			next.Request = asked[0].ID
			return next, nil
		} else if !tick.IsZero() && time.Until(tick) <= 0 {
			next.Tick = tick
			return next, nil
		}
	}
}

// run makes a run and records it. It fails only if the runner cannot go on.
func (r *runner) run(ctx context.Context, record *runRecord) error {
	began := time.Now()
	if err := r.start(ctx, record); err != nil {
		return err
	}
	ended, settle := r.settle(record)
	done, err := r.execute(ctx, &record.Run)
	record.Millis = time.Since(began).Milliseconds()
	if err == nil {
		good := ended
		good.LastGood, good.Results = record.Started, done.results
		record.Status, record.Written = Succeeded, int64(len(done.writes))
		ops := append(append(done.writes, settle...), blob.DropOwned(r.env.Owner, good.Results.Pieces...))
		_, err = r.commit(ctx, space.As(r.space, r.env.Deployer), good, record, ops...)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, space.ErrUnavailable):
		return err // whoever takes over finds out whether the run has ended
	default:
		record.Status, record.Written, record.Error = Failed, 0, err.Error()
		if errors.Is(err, errCrashed) && r.crashes+1 < maxCrashes {
			record.Status, ended, settle = Interrupted, r.state.Value, nil
		}
		if _, err := r.commit(ctx, r.space, ended, record, append(settle, blob.DropOwned(r.env.Owner, ended.Results.Pieces...))...); err != nil {
			return err
		}
		r.env.Log.Warn("a script failed", "script", r.script.Name, "error", err)
	}
	if r.crashes++; record.Status != Interrupted {
		r.crashes = 0
	}
	r.describe(&record.Run)
	return nil
}

// start records that a run has begun. The run's time is that of this command, so
// every entry with an earlier time is there to be read.
func (r *runner) start(ctx context.Context, record *runRecord) error {
	if _, err := r.declared(ctx); err != nil {
		return err
	}
	state := r.state.Value
	state.Runs, record.Started = record.Number, time.Now().UTC()
	reply, err := r.commit(ctx, r.space, state, record,
		space.ClearOp{Templates: []space.Template{stateOf(r.env.Owner, runKind, space.Le("number", record.Number-KeptRuns))}},
		space.ReadOp{Search: space.Search{Templates: []space.Template{{Type: grid.StateEntries, Unique: r.runName(record.Number)}}, Required: true}})
	if err != nil {
		return err
	}
	if record.Started = reply.Last().Entries[0].Time.UTC(); record.Started.Before(state.LastGood) {
		record.Started = state.LastGood // the wall clock was set back
	}
	return nil
}

// settle returns the state and the operations with which a run ends, whether it
// succeeds or fails. It counts the ticks that the run stands for.
func (r *runner) settle(record *runRecord) (progress, []space.Op) {
	state := r.state.Value
	if record.Request != 0 {
		return state, []space.Op{space.CancelOp{ID: record.Request}}
	}
	state.Next = r.tickAfter(record.Tick)
	for !state.Next.IsZero() && !state.Next.After(record.Started) {
		if record.Missed++; record.Missed == maxMissed {
			state.Next = record.Started
		}
		state.Next = r.tickAfter(state.Next)
	}
	return state, nil
}

func (r *runner) fence() space.Op { return space.CheckOp{ID: r.state.ID, Version: r.state.Version} }

// commit stores the state and the record, if any, with ops, unless another
// runner has taken over.
func (r *runner) commit(ctx context.Context, s space.Space, state progress, record *runRecord, ops ...space.Op) (space.Reply, error) {
	fields, err := space.Marshal(state)
	first := []space.Op{space.UpdateOp{ID: r.state.ID, Version: r.state.Version, Set: fields, Replace: true}}
	if record != nil {
		put, putErr := space.Put(r.runName(record.Number), *record)
		first, err = append(first, put), cmp.Or(err, putErr)
	}
	if err != nil {
		return space.Reply{}, err
	}
	reply, err := space.Do(ctx, s, append(first, ops...)...)
	if err == nil {
		r.state.Value, r.state.Version = state, reply.Results[0].Version
	}
	return reply, err
}

func (r *runner) describe(last *Run) {
	detail := grid.Detail{Figures: space.NewFields(space.F("runs", last.Number), space.F("lastMs", last.Millis))}
	if last.Status == Failed {
		detail.Warning = fmt.Sprintf("run %d failed: %.300s", last.Number, last.Error)
	}
	r.env.Describe(detail)
}
