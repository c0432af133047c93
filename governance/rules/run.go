package rules

import (
	"context"
	"errors"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	page = 2048
	// minJournal is how many bytes of events are kept before a checkpoint. It
	// is more for a larger state, so that an event's cost does not grow.
	minJournal = 4 << 20
	maxJournal = 64 << 20
	// queuedSize is about what a queue charges for an entry, besides its fields.
	queuedSize = 256
)

// progress is a rule's state entry. Its version fences the rule's worker.
//
// The journal is the front of the rule's queue, through Cursor: it is trimmed
// only when a checkpoint has replaced it.
type progress struct {
	Owner      string
	Rule       Rule // that wrote Checkpoint and the journal
	Checkpoint blob.Manifest
	Cursor     int64
	Clock      int64
}

func (progress) EntryType() string { return grid.StateEntries }

type runner struct {
	space   space.Space
	state   space.Item[progress]
	engine  *cep.Engine
	journal int64
}

// Run is the grid.ServiceFunc of rules.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	var rule Rule
	if err := env.Config.Decode(&rule); err != nil {
		return err
	}
	r := &runner{space: space.OnPlatform(space.As(env.Space, env.Deployer))}
	if err := r.takeOver(ctx, env.Owner, rule); err != nil {
		return err
	}
	for {
		if err := r.step(ctx); err != nil {
			return err
		}
	}
}

// takeOver fences off any predecessor, and rebuilds its state.
func (r *runner) takeOver(ctx context.Context, owner string, rule Rule) (err error) {
	create, err := space.NewWrite(progress{Owner: owner, Rule: rule}, space.Unique(owner))
	if err != nil {
		return err
	}
	// The trim drops nothing, but fails if the rule has been undeployed.
	if _, err := space.Do(ctx, r.space, space.TrimOp{Queue: owner}, create); err != nil && !errors.Is(err, space.ErrExists) {
		return err
	}
	for err = space.ErrConflict; errors.Is(err, space.ErrConflict); {
		if r.state, err = space.Read[progress](ctx, r.space, space.WithUnique(owner)); err == nil {
			err = r.commit(ctx)
		}
	}
	if err != nil {
		return err
	}
	if err := r.replay(ctx); err != nil || r.state.Value.Rule == rule {
		return err
	}
	return r.checkpoint(ctx, rule)
}

func (r *runner) load(rule Rule, saved []byte) error {
	program, err := rule.Compile()
	if err == nil {
		r.engine, err = cep.Restore(program, saved)
	}
	return err
}

func (r *runner) replay(ctx context.Context) error {
	state := &r.state.Value
	saved, err := blob.Read(ctx, r.space, state.Checkpoint)
	if err != nil {
		return err
	} else if err := r.load(state.Rule, saved); err != nil {
		return err
	}
	written := func(cep.Event) {}
	for e, err := range space.Scan(ctx, r.space, r.read(0)) {
		if err != nil {
			return err
		} else if int64(e.Position()) > state.Cursor {
			break
		}
		r.push(&e, written)
	}
	r.engine.Advance(state.Clock, written)
	return nil
}

func (r *runner) read(after int64) space.ReadOp {
	return space.ReadOp{Search: space.Find(space.Template{Queue: r.state.Value.Owner}, page), After: space.Position(after)}
}

func (r *runner) push(e *space.Entry, emit func(cep.Event)) {
	r.journal += int64(e.Fields.Size()) + queuedSize
	r.engine.Push(cep.Event{Type: e.Type, Time: e.Clock.Millis(), Fields: e.Fields.Clone()}, emit)
}

// step waits for events or a timer, and commits what comes of them.
func (r *runner) step(ctx context.Context) error {
	state := &r.state.Value
	wait := space.Forever
	if at, ok := r.engine.NextTimer(); ok {
		wait = time.Duration(max(at-state.Clock, 1)) * time.Millisecond
	}
	reply, err := r.space.Do(ctx, space.Command{Ops: []space.Op{r.read(state.Cursor)}, Wait: wait})
	if err == nil && len(reply.Last().Entries) == 0 {
		// The clock may move only to a time up to which the queue is empty.
		reply, err = space.Do(ctx, r.space, space.TickOp{}, r.read(state.Cursor))
	}
	if err != nil {
		return err
	}
	var outputs []space.Op
	emit := func(row cep.Event) { outputs = append(outputs, space.WriteOp{Type: row.Type, Fields: row.Fields}) }
	for _, e := range reply.Last().Entries {
		r.push(&e, emit)
		state.Cursor, state.Clock = int64(e.Position()), e.Clock.Millis()
	}
	if !reply.Last().More {
		state.Clock = reply.Clock.Millis()
		r.engine.Advance(state.Clock, emit)
	}
	if err := r.commit(ctx, outputs...); err != nil || r.journal < min(max(minJournal, state.Checkpoint.Size), maxJournal) {
		return err
	}
	return r.checkpoint(ctx, state.Rule)
}

// commit stores the progress with ops, unless another worker has taken over.
func (r *runner) commit(ctx context.Context, ops ...space.Op) error {
	fields, err := space.Marshal(r.state.Value)
	if err != nil {
		return err
	}
	update := space.UpdateOp{ID: r.state.ID, Version: r.state.Version, Set: fields, Replace: true}
	reply, err := space.Do(ctx, r.space, append([]space.Op{update}, ops...)...)
	if err == nil {
		r.state.Version = reply.Results[0].Version
	}
	return err
}

// checkpoint replaces the journal with the engine's state, and goes on with
// rule, which may be a new one.
func (r *runner) checkpoint(ctx context.Context, rule Rule) error {
	state := &r.state.Value
	saved, err := r.engine.Save()
	if err == nil && rule != state.Rule {
		err = r.load(rule, saved)
	}
	if err != nil {
		return err
	}
	state.Rule, r.journal = rule, 0
	if state.Checkpoint, err = blob.Write(ctx, r.space, state.Owner, saved, space.CheckOp{ID: r.state.ID, Version: r.state.Version}); err != nil {
		return err
	}
	return r.commit(ctx, space.TrimOp{Queue: state.Owner, Through: space.Position(state.Cursor)}, blob.DropOwned(state.Owner, state.Checkpoint))
}
