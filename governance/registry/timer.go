package registry

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// A timer is a delayed entry that appears when a stay has lasted for At, which
// is the start of its next checkpoint.
type timer struct {
	Artifact string
	Stay     Stay
	At       time.Duration
}

func (timer) EntryType() string { return "space.ArtifactTimer" }

func timerKey(artifact string, stay *Stay) string {
	return space.Digest(stay.Lifecycle + "\x00" + artifact)
}

// nextCheckpoint returns the first start of a checkpoint after elapsed, or zero.
func (s *State) nextCheckpoint(elapsed time.Duration) (next time.Duration) {
	for _, c := range s.Checkpoints {
		if start := time.Duration(c.Min); start > elapsed && (next == 0 || start < next) {
			next = start
		}
	}
	return next
}

// setTimer sets a stay's timer for the first checkpoint that starts after
// elapsed, if there is one.
func (o *outcome) setTimer(artifact string, stay *Stay, state State, elapsed time.Duration) {
	next := timer{Artifact: artifact, Stay: Stay{Lifecycle: stay.Lifecycle, Since: stay.Since}, At: state.nextCheckpoint(elapsed)}
	if next.At > 0 {
		o.add(space.NewWrite(next, space.Unique(timerKey(artifact, stay)), space.Delay(next.At-elapsed)))
	}
}

func (o *outcome) stopTimer(artifact string, stay *Stay) {
	o.clear(space.Template{Type: space.TypeOf[timer](), Unique: timerKey(artifact, stay)})
}

// ring records the checkpoints that a timer was set for, and sets the next.
func (o *outcome) ring(ctx context.Context, s space.Space, job *worker.Job) error {
	var t timer
	if err := job.Fields.Decode(&t); err != nil {
		return worker.Permanent(err)
	}
	artifact, err := Get(ctx, s, t.Artifact)
	if err != nil && !errors.Is(err, space.ErrNotFound) {
		return err
	}
	lifecycle, err := GetLifecycle(ctx, s, t.Stay.Lifecycle)
	if err != nil && !errors.Is(err, space.ErrNotFound) {
		return err
	}
	i := slices.IndexFunc(artifact.Stays(), t.Stay.same)
	if i < 0 {
		return nil
	}
	stay := artifact.Stays()[i]
	state := lifecycle.State(stay.State)
	for _, c := range state.Checkpoints {
		if time.Duration(c.Min) == t.At {
			event := Event{
				Artifact: t.Artifact, Time: time.UnixMilli(stay.Since).Add(t.At), Operation: OpCheckpoint,
				Lifecycle: stay.Lifecycle, State: stay.State, Item: c.Name, By: space.System, Request: int64(job.ID),
			}
			o.add(space.NewWrite(event))
			o.tell(&event, &stay)
		}
	}
	o.setTimer(t.Artifact, &stay, state, t.At)
	return nil
}
