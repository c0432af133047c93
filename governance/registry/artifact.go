package registry

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Artifact is a governed thing.
type Artifact struct {
	Name string `json:"name"`
	// Stay is its place in its first lifecycle. It is zero if it has none.
	Stay
	// Others are its places in further lifecycles.
	Others []Stay       `json:"others,omitempty"`
	Fields space.Fields `json:"fields"`
}

// A Stay is an artifact's time in one state of one lifecycle.
type Stay struct {
	Lifecycle string `json:"lifecycle"`
	State     string `json:"state"`
	// Since is when it began, in Unix milliseconds. No two stays of an artifact
	// have the same.
	Since int64 `json:"since"`
	// Checked names the items that are ticked.
	Checked []string `json:"checked,omitempty"`
	Votes   []Ballot `json:"votes,omitempty"`
}

// A Ballot is one token's vote for an action.
type Ballot struct {
	Action string `json:"action"`
	By     string `json:"by"`
}

// Stays returns the artifact's place in each of its lifecycles.
func (a *Artifact) Stays() []Stay {
	if a.Lifecycle == "" {
		return nil
	}
	return append([]Stay{a.Stay}, a.Others...)
}

func (a *Artifact) setStays(stays []Stay) {
	if a.Stay, a.Others = (Stay{}), nil; len(stays) > 0 {
		a.Stay, a.Others = stays[0], stays[1:]
	}
}

func (s *Stay) elapsed(now time.Time) time.Duration { return max(now.Sub(time.UnixMilli(s.Since)), 0) }

// Get returns an artifact. If there is none such, the error is ErrNotFound.
func Get(ctx context.Context, s space.Space, name string) (Artifact, error) {
	found, err := space.Read[Artifact](ctx, s, space.WithUnique(name))
	if errors.Is(err, space.ErrNotFound) {
		err = errNoArtifact(name)
	}
	return found.Value, err
}

func errNoArtifact(name string) *space.Error {
	return space.ErrNotFound.Errorf("there is no artifact %.80q; `space registry list` lists them", name)
}

// A Filter selects artifacts. The zero Filter selects all.
type Filter struct {
	// Lifecycle and State, where set, must be those of one of its stays.
	Lifecycle, State string
	// Where are conditions on its fields.
	Where []space.Cond
}

// List returns artifacts, by name.
func List(ctx context.Context, s space.Space, filter Filter) ([]Artifact, error) {
	var options []space.Option
	for _, cond := range filter.Where {
		cond.Field = "fields." + cond.Field
		options = append(options, cond)
	}
	artifacts, err := readValues[Artifact](ctx, s, options...)
	if filter.Lifecycle != "" || filter.State != "" {
		artifacts = slices.DeleteFunc(artifacts, func(a Artifact) bool {
			return !slices.ContainsFunc(a.Stays(), func(stay Stay) bool {
				return (filter.Lifecycle == "" || filter.Lifecycle == stay.Lifecycle) && (filter.State == "" || filter.State == stay.State)
			})
		})
	}
	slices.SortFunc(artifacts, func(a, b Artifact) int { return strings.Compare(a.Name, b.Name) })
	return artifacts, err
}

// A Report is an artifact, and what can be done with it.
type Report struct {
	Artifact
	Actions     []ActionStatus     `json:"actions,omitempty"`
	Items       []ItemStatus       `json:"items,omitempty"`
	Checkpoints []CheckpointStatus `json:"checkpoints,omitempty"`
}

// An ActionStatus is a transition from a current state.
type ActionStatus struct {
	Lifecycle string `json:"lifecycle"`
	Transition
	// Blocked lists the gates that would now refuse it. Whether Roles would
	// depends on who acts, and is left out.
	Blocked []Obstacle `json:"blocked,omitempty"`
}

// An ItemStatus is a check item of a current state.
type ItemStatus struct {
	Lifecycle string `json:"lifecycle"`
	CheckItem
	Checked bool `json:"checked"`
}

// A CheckpointStatus is a checkpoint that is current.
type CheckpointStatus struct {
	Lifecycle string `json:"lifecycle"`
	Checkpoint
}

// Describe returns an artifact with the state of its gates at a time.
func Describe(ctx context.Context, s space.Space, name string, now time.Time) (Report, error) {
	artifact, err := Get(ctx, s, name)
	if err != nil {
		return Report{}, err
	}
	report := Report{Artifact: artifact}
	for _, stay := range artifact.Stays() {
		lifecycle, err := GetLifecycle(ctx, s, stay.Lifecycle)
		if err != nil && !errors.Is(err, space.ErrNotFound) {
			return Report{}, err
		}
		state := lifecycle.State(stay.State)
		for _, t := range state.Transitions {
			report.Actions = append(report.Actions, ActionStatus{stay.Lifecycle, t, t.obstacles(&state, &stay, artifact.Fields, now)})
		}
		for _, item := range state.Items {
			report.Items = append(report.Items, ItemStatus{stay.Lifecycle, item, slices.Contains(stay.Checked, item.Name)})
		}
		for _, c := range state.Checkpoints {
			if c.holds(stay.elapsed(now)) {
				report.Checkpoints = append(report.Checkpoints, CheckpointStatus{stay.Lifecycle, c})
			}
		}
	}
	return report, nil
}
