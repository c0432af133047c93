package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A retimer sets the timers of the stays that began before their checkpoints
// were deployed.
type retimer struct {
	// done identifies the versions of the lifecycles that all stays are timed for.
	done string
	// mark was written as the pass began. It ties the space's clock to the wall
	// time of Stay.Since.
	mark *space.Entry
}

// catchUp does nothing unless a lifecycle has changed. It races with the worker,
// and fails if it loses: call it again.
func (r *retimer) catchUp(ctx context.Context, s space.Space) error {
	found, err := space.ReadAll[Lifecycle](ctx, s)
	lifecycles, versions := map[string]Lifecycle{}, ""
	for _, l := range found {
		lifecycles[l.Value.Name], versions = l.Value, versions+fmt.Sprintln(l.ID, l.Version)
	}
	if err != nil || versions == r.done {
		return err
	}
	r.mark = nil
	for e, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Find(space.Match(space.TypeOf[Artifact]()), 0)}) {
		var artifact Artifact
		if err != nil {
			return err
		} else if err := e.Fields.Decode(&artifact); err != nil {
			return err
		}
		for _, stay := range artifact.Stays() {
			lifecycle := lifecycles[stay.Lifecycle]
			if err := r.retime(ctx, s, &e, artifact.Name, &stay, lifecycle.State(stay.State)); err != nil {
				return err
			}
		}
	}
	r.done = versions
	return nil
}

// retime sets a stay's timer for its next checkpoint, unless one rings by then.
// The stay was read from the entry e.
func (r *retimer) retime(ctx context.Context, s space.Space, e *space.Entry, artifact string, stay *Stay, state State) error {
	if state.nextCheckpoint(0) == 0 {
		return nil
	} else if err := r.setMark(ctx, s); err != nil {
		return err
	}
	read := readUnique[timer](timerKey(artifact, stay))
	read.Status = space.AnyStatus
	reply, err := space.Do(ctx, s, read)
	if err != nil {
		return err
	}
	elapsed := r.mark.Time.Add(reply.Clock.Sub(r.mark.Clock)).Sub(time.UnixMilli(stay.Since))
	next := state.nextCheckpoint(elapsed)
	pending, err := space.Items[timer](reply.Last().Entries)
	if err != nil || next == 0 || len(pending) > 0 && pending[0].Value.At <= next {
		return err
	}
	o := &outcome{ops: []space.Op{space.CheckOp{ID: e.ID, Version: e.Version}}}
	o.stopTimer(artifact, stay)
	if o.setTimer(artifact, stay, state, elapsed); o.err != nil {
		return o.err
	}
	_, err = space.Do(ctx, s, o.ops...)
	return err
}

// setMark asks the space for the time, once a pass, by writing an entry and
// taking it back.
func (r *retimer) setMark(ctx context.Context, s space.Space) error {
	const markType = "space.ArtifactClock"
	if r.mark != nil {
		return nil
	}
	reply, err := space.Do(ctx, s, space.WriteOp{Type: markType}, space.TakeOp{Search: space.Find(space.Match(markType), 1)})
	if err == nil {
		r.mark = &reply.Last().Entries[0]
	}
	return err
}
