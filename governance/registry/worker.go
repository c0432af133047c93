package registry

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Run runs.
const Kind = "registry"

// Run is the grid.ServiceFunc of the registry worker.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	s := space.OnPlatform(env.Space)
	w := worker.Worker{
		Name: env.Owner, Log: env.Log,
		Take: []space.Template{space.Match(space.TypeOf[LifecycleChange]()), space.Match(space.TypeOf[ArtifactChange]())},
		// One at a time keeps the changes in order, across a failover too.
		Options: worker.Options{Batch: 1, Limit: 1, Lease: time.Second, Attempts: math.MaxInt32, Grace: time.Millisecond},
		Work: func(ctx context.Context, job *worker.Job, ops []space.Op) ([]space.Op, error) {
			more, err := settle(ctx, s, job)
			return append(append(ops, space.CompleteOp{Claim: job.Claim()}), more...), err
		},
	}
	return w.Run(ctx, s)
}

// A change is either kind of request.
type change struct {
	Operation                              Operation
	Artifact, Lifecycle, Action, FromState string
	Since                                  int64
	Fields                                 space.Fields
}

// settle returns what is to be committed with a request.
func settle(ctx context.Context, s space.Space, job *worker.Job) ([]space.Op, error) {
	var c change
	if err := job.Fields.Decode(&c); err != nil {
		return nil, worker.Permanent(err)
	} else if c.Artifact == "" || len(c.Artifact) > space.MaxNameSize {
		return nil, worker.Permanent(errors.New("the change needs the field artifact, with a name"))
	}
	if job.Type != space.TypeOf[ArtifactChange]() {
		c.Operation = OpTransition
	} else if c.Operation == OpTransition {
		c.Operation = "" // a transition needs the grant on LifecycleChange
	}
	stored, err := optional(space.Read[Artifact](ctx, s, space.WithUnique(c.Artifact)))
	if err != nil {
		return nil, err
	}
	lifecycle, err := optional(space.Read[Lifecycle](ctx, s, space.Eq("name", cmp.Or(stored.Value.Lifecycle, c.Lifecycle))))
	if err != nil {
		return nil, err
	}
	before := stored.Value
	after, refusal := c.apply(before, &lifecycle.Value, job.Time)
	event := Event{Artifact: c.Artifact, Time: job.Time, Operation: c.Operation, Action: c.Action, State: before.State, By: job.Writer, Request: int64(job.ID)}
	if refusal != nil {
		event.Refused, event.Code = refusal.Message, refusal.Code
		record, err := space.NewWrite(event)
		return []space.Op{record}, err
	}
	if event.State, event.Fields = after.State, c.Fields; c.Operation == OpTransition {
		event.From = before.State
	}
	put, putErr := space.Put(after.Name, after)
	record, recordErr := space.NewWrite(event)
	activity, activityErr := space.NewWrite(Activity{c.Operation, after.Name, after.Lifecycle, after.State, after.Since, c.Action, job.Writer})
	return []space.Op{put, record, activity}, cmp.Or(putErr, recordErr, activityErr)
}

func optional[T any](item space.Item[T], err error) (space.Item[T], error) {
	if errors.Is(err, space.ErrNotFound) {
		err = nil
	}
	return item, err
}

// apply returns an artifact as the change leaves it. An artifact or lifecycle
// that does not exist is zero.
func (c *change) apply(a Artifact, lifecycle *Lifecycle, now time.Time) (Artifact, *space.Error) {
	switch {
	case c.Operation == OpCreate && a.Name != "":
		return a, space.ErrExists.Errorf("artifact %s already exists", a.Name)
	case c.Operation == OpCreate && lifecycle.Name == "":
		return a, space.ErrInvalid.Errorf("there is no lifecycle %.80q: deploy a descriptor that has it", c.Lifecycle)
	case c.Operation == OpCreate:
		return Artifact{c.Artifact, lifecycle.Name, lifecycle.Initial, now.UnixMilli(), c.Fields}, nil
	case a.Name == "":
		return a, errNoArtifact(c.Artifact)
	case c.Operation == OpUpdate:
		if a.Fields = a.Fields.Merge(c.Fields); a.Fields.Size() > space.MaxEntrySize/2 {
			return a, space.ErrTooLarge.Errorf("the fields of %s would be over the limit of 512 KiB", a.Name)
		}
		return a, nil
	case c.Operation != OpTransition:
		return a, space.ErrInvalid.Errorf("an ArtifactChange's operation is create or update")
	case c.FromState != "" && c.FromState != a.State:
		return a, space.ErrConflict.Errorf("%s is in %s, not %.80s", a.Name, a.State, c.FromState)
	case c.Since != 0 && c.Since != a.Since:
		return a, space.ErrConflict.Errorf("the change is for an earlier stay of %s in %s", a.Name, a.State)
	}
	var actions []string
	for _, t := range lifecycle.State(a.State).Transitions {
		if actions = append(actions, t.Action); strings.EqualFold(t.Action, c.Action) {
			a.State, a.Since = t.To, max(now.UnixMilli(), a.Since+1)
			return a, nil
		}
	}
	return a, space.ErrConflict.Errorf("%s is in %s, which has no action %.80s; it has: %s", a.Name, a.State, c.Action, cmp.Or(strings.Join(actions, ", "), "none"))
}
