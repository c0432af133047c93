// Package registry keeps artifacts, such as APIs, and moves them through their
// lifecycles.
//
// People and rules alike ask for a change by writing an entry. The registry
// worker, the only writer of artifacts, takes it, checks it against the gates
// with the rights of the token that wrote it, and commits the artifact, its
// history and the new activity in one command.
package registry

import (
	"context"
	"errors"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Operation is a kind of change to an artifact.
type Operation string

// The operations of an ArtifactChange.
const (
	OpCreate Operation = "create"
	OpUpdate Operation = "update"
	OpDelete Operation = "delete"
	OpAttach Operation = "attach"
	OpDetach Operation = "detach"
	OpPrune  Operation = "prune"
)

// The operations that a LifecycleChange stands for, and the one that time does.
const (
	OpTransition Operation = "transition"
	OpCheck      Operation = "check"
	OpUncheck    Operation = "uncheck"
	OpVote       Operation = "vote"
	OpUnvote     Operation = "unvote"
	OpCheckpoint Operation = "checkpoint"
)

// An ArtifactChange asks to create, update or delete an artifact, or to attach
// or detach a lifecycle.
type ArtifactChange struct {
	Operation Operation
	Artifact  string
	Lifecycle string `space:",omitempty"`
	// Fields are merged into the artifact's. A null removes one.
	Fields space.Fields `space:",omitempty"`
	// Before is for OpPrune.
	Before time.Time `space:",omitempty"`
}

// A LifecycleChange asks for an action, to vote for one, or to tick an item.
type LifecycleChange struct {
	Artifact string
	Action   string `space:",omitempty"`
	// Lifecycle is needed only where the change would fit several.
	Lifecycle string `space:",omitempty"`
	// The change is refused unless the artifact is in FromState, and has been
	// Since then, where those are given.
	FromState string `space:",omitempty"`
	Since     int64  `space:",omitempty"`
	// Vote makes it a vote for Action. Check, in place of Action, names an item
	// to tick. Undo withdraws the vote, or unticks the item.
	Vote  bool   `space:",omitempty"`
	Check string `space:",omitempty"`
	Undo  bool   `space:",omitempty"`
	// Rule is a label for the history. No gate looks at it.
	Rule string `space:",omitempty"`
}

// An Activity tells rules of a change, with the state that it resulted in. A
// change to an artifact as a whole gives one for each of its lifecycles.
type Activity struct {
	Operation                  Operation
	Artifact, Lifecycle, State string
	Since                      int64
	Action, Item               string `space:",omitempty"`
	By                         string
}

// EntryType implements space.Typed.
func (Activity) EntryType() string { return "RegistryActivity" }

// Create makes an artifact, in the initial state of a lifecycle unless that is
// empty.
func Create(ctx context.Context, s space.Space, name, lifecycle string, fields space.Fields) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpCreate, Artifact: name, Lifecycle: lifecycle, Fields: fields})
}

// Update merges fields into an artifact. A null removes one.
func Update(ctx context.Context, s space.Space, name string, fields space.Fields) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpUpdate, Artifact: name, Fields: fields})
}

// Delete removes an artifact, and keeps its history.
func Delete(ctx context.Context, s space.Space, name string) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpDelete, Artifact: name})
}

// Attach puts an artifact in the initial state of a further lifecycle.
func Attach(ctx context.Context, s space.Space, name, lifecycle string) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpAttach, Artifact: name, Lifecycle: lifecycle})
}

// Detach takes an artifact out of a lifecycle.
func Detach(ctx context.Context, s space.Space, name, lifecycle string) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpDetach, Artifact: name, Lifecycle: lifecycle})
}

// Prune drops the history of all artifacts before a time. It needs the admin
// grant.
func Prune(ctx context.Context, s space.Space, before time.Time) (Event, error) {
	return Submit(ctx, s, ArtifactChange{Operation: OpPrune, Artifact: AllArtifacts, Before: before})
}

// AllArtifacts is the name in whose history Prune is recorded.
const AllArtifacts = "*"

// Do takes an action, such as Promote, on an artifact.
func Do(ctx context.Context, s space.Space, name, action string) (Event, error) {
	return Submit(ctx, s, LifecycleChange{Artifact: name, Action: action})
}

// Check ticks an item of an artifact's state.
func Check(ctx context.Context, s space.Space, name, item string) (Event, error) {
	return Submit(ctx, s, LifecycleChange{Artifact: name, Check: item})
}

// Vote casts the caller's vote for an action. It does not take the action.
func Vote(ctx context.Context, s space.Space, name, action string) (Event, error) {
	return Submit(ctx, s, LifecycleChange{Artifact: name, Action: action, Vote: true})
}

// patience is how long a request waits for the registry worker.
const patience = 30 * time.Second

// Submit writes a change and waits for its outcome. A refusal is an error, and
// also comes with its Event.
func Submit[T ArtifactChange | LifecycleChange](ctx context.Context, s space.Space, change T) (Event, error) {
	write, err := space.NewWrite(change)
	if err != nil {
		return Event{}, err
	} else if _, err := readRequest(write.Type, write.Fields); err != nil {
		return Event{}, err
	}
	running := space.ReadOp{Search: space.Find(space.Match(space.TypeOf[Lifecycle]()), 1)}
	running.Required = true
	// The count refuses a caller who could not read the outcome.
	reply, err := space.Do(ctx, s, space.CountOp{Templates: []space.Template{space.Match(space.TypeOf[Artifact]())}}, running, write)
	if errors.Is(err, space.ErrNotFound) {
		return Event{}, space.ErrInvalid.Errorf("the registry is not running: first deploy a descriptor that has lifecycles")
	} else if err != nil {
		return Event{}, err
	}
	id := reply.Last().ID
	event, err := space.Read[Event](ctx, s, space.Eq("request", int64(id)), space.Wait(patience))
	if errors.Is(err, space.ErrNotFound) {
		return Event{}, space.ErrUnavailable.Errorf("the registry worker has not yet taken the change, which waits as entry %s; see `space status`", id)
	} else if err == nil && event.Value.Refused != "" {
		err = event.Value.Code.Errorf("%s", event.Value.Refused)
	}
	return event.Value, err
}
