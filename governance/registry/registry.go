// Package registry keeps artifacts, such as APIs, and moves them through their
// lifecycles.
//
// People and rules alike ask for a change by writing an entry. The registry
// worker, the only writer of artifacts, takes it, checks it, and commits the
// artifact, its history and the new activity in one command.
package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Artifact is a governed thing.
type Artifact struct {
	Name      string `json:"name"`
	Lifecycle string `json:"lifecycle"`
	State     string `json:"state"`
	// Since is when it entered State, in Unix milliseconds. No two of its stays
	// have the same.
	Since  int64        `json:"since"`
	Fields space.Fields `json:"fields"`
}

// A LifecycleChange asks for a transition. It is refused unless the artifact is
// in FromState, and has been Since then, where those are given.
type LifecycleChange struct {
	Artifact, Action string
	FromState        string `space:",omitempty"`
	Since            int64  `space:",omitempty"`
}

// An Operation is a kind of change to an artifact.
type Operation string

// The operations.
const (
	OpCreate     Operation = "create"
	OpUpdate     Operation = "update"
	OpTransition Operation = "transition"
)

// An ArtifactChange asks to create an artifact, or to merge fields into one.
type ArtifactChange struct {
	Operation Operation
	Artifact  string
	Lifecycle string       `space:",omitempty"`
	Fields    space.Fields `space:",omitempty"`
}

// An Activity tells rules of a change, with the state that it resulted in.
type Activity struct {
	Operation                  Operation
	Artifact, Lifecycle, State string
	Since                      int64
	Action                     string `space:",omitempty"`
	By                         string
}

// EntryType implements space.Typed.
func (Activity) EntryType() string { return "RegistryActivity" }

// An Event is one line of an artifact's history.
type Event struct {
	Artifact  string    `json:"artifact"`
	Time      time.Time `json:"time"`
	Operation Operation `json:"operation"`
	Action    string    `json:"action,omitempty"`
	From      string    `json:"from,omitempty"`
	// State is the artifact's state after the event.
	State  string       `json:"state,omitempty"`
	Fields space.Fields `json:"fields,omitzero" space:"fields,omitempty"`
	// By names the token that asked, and Request is the entry that it wrote.
	By      string `json:"by"`
	Request int64  `json:"request"`
	// Refused says why the change was not made, and Code is the class of that.
	Refused string     `json:"refused,omitempty"`
	Code    space.Code `json:"code,omitempty"`
}

// EntryType implements space.Typed.
func (Event) EntryType() string { return "space.ArtifactEvent" }

// Create makes an artifact, in its lifecycle's initial state.
func Create(ctx context.Context, s space.Space, name, lifecycle string, fields space.Fields) (Event, error) {
	return request(ctx, s, ArtifactChange{OpCreate, name, lifecycle, fields})
}

// Update merges fields into an artifact.
func Update(ctx context.Context, s space.Space, name string, fields space.Fields) (Event, error) {
	return request(ctx, s, ArtifactChange{Operation: OpUpdate, Artifact: name, Fields: fields})
}

// Do takes an action, such as Promote, on an artifact.
func Do(ctx context.Context, s space.Space, name, action string) (Event, error) {
	return request(ctx, s, LifecycleChange{Artifact: name, Action: action})
}

// patience is how long a request waits for the registry worker.
const patience = 30 * time.Second

// request writes a change and waits for its outcome. A refusal is an error.
func request[T any](ctx context.Context, s space.Space, change T) (Event, error) {
	if n, err := space.Count[Lifecycle](ctx, s); err != nil {
		return Event{}, err
	} else if n == 0 {
		return Event{}, space.ErrInvalid.Errorf("the registry is not running: first deploy a descriptor that has lifecycles")
	}
	id, err := space.Write(ctx, s, change)
	if err != nil {
		return Event{}, err
	}
	event, err := space.Read[Event](ctx, s, space.Eq("request", int64(id)), space.Wait(patience))
	if errors.Is(err, space.ErrNotFound) {
		return Event{}, space.ErrUnavailable.Errorf("the registry worker has not yet taken the change, which waits as entry %s; see `space status`", id)
	} else if err == nil && event.Value.Refused != "" {
		err = event.Value.Code.Errorf("%s", event.Value.Refused)
	}
	return event.Value, err
}

// Get returns an artifact. If there is none such, the error is ErrNotFound.
func Get(ctx context.Context, s space.Space, name string) (Artifact, error) {
	found, err := space.Read[Artifact](ctx, s, space.WithUnique(name))
	if errors.Is(err, space.ErrNotFound) {
		err = errNoArtifact(name)
	}
	return found.Value, err
}

func errNoArtifact(name string) *space.Error {
	return space.ErrNotFound.Errorf("there is no artifact %.80q", name)
}

// History returns what was done to an artifact, and refused, oldest first.
func History(ctx context.Context, s space.Space, name string) ([]Event, error) {
	found, err := space.ReadAll[Event](ctx, s, space.Eq("artifact", name))
	if err == nil && len(found) == 0 {
		return nil, errNoArtifact(name)
	}
	events := make([]Event, len(found))
	for i := range found {
		events[i] = found[i].Value
	}
	return events, err
}

// String describes the event in a few words.
func (e Event) String() string {
	switch {
	case e.Refused != "":
		return "refused: " + e.Refused
	case e.Operation == OpTransition:
		return fmt.Sprintf("%s: %s → %s", e.Action, e.From, e.State)
	case e.Operation == OpCreate:
		return "created in " + e.State
	default:
		return fmt.Sprintf("updated %s", e.Fields)
	}
}
