package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Lifecycle is the states that an artifact can be in.
type Lifecycle struct {
	Name    string  `json:"name"`
	Initial string  `json:"initial"`
	States  []State `json:"states"`
}

// EntryType implements space.Typed.
func (Lifecycle) EntryType() string { return "space.Lifecycle" }

// A State is one stage of a lifecycle.
type State struct {
	Name        string       `json:"name"`
	Transitions []Transition `json:"transitions,omitempty"`
	Items       []CheckItem  `json:"items,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
}

// A Transition is an action, the state that it leads to, and its gates.
type Transition struct {
	Action string `json:"action"`
	To     string `json:"to"`
	// Roles, if any, are those of which whoever acts needs one.
	Roles []string `json:"roles,omitempty"`
	// Checks names the state's items that must have been ticked.
	Checks []string `json:"checks,omitempty"`
	// Votes is how many tokens must have voted for it. If there are VoteRoles,
	// voting takes one of them.
	Votes     int      `json:"votes,omitempty"`
	VoteRoles []string `json:"voteRoles,omitempty"`
	// After is the least time in the state. During names the state's
	// checkpoints, if any, of which one must be current.
	After  space.Duration `json:"after,omitempty"`
	During []string       `json:"during,omitempty"`
	// Require lists conditions on the artifact's fields.
	Require    []string    `json:"require,omitempty"`
	Validators []Validator `json:"validators,omitempty"`
	// Closed is set if no role admits anybody.
	Closed bool `json:"closed,omitempty"`
	// NotRun names the executors and scripts that WSO2 would run.
	NotRun []string `json:"notRun,omitempty"`
}

// A CheckItem is something to be ticked during a stay in a state.
type CheckItem struct {
	Name string `json:"name"`
	// Roles, if any, are those of which ticking takes one.
	Roles []string `json:"roles,omitempty"`
	// Closed is set if no role admits anybody.
	Closed bool `json:"closed,omitempty"`
}

// A Checkpoint is current from Min to Max, or on if that is zero, of a stay.
type Checkpoint struct {
	Name   string         `json:"name"`
	Min    space.Duration `json:"min,omitempty"`
	Max    space.Duration `json:"max,omitempty"`
	Colour string         `json:"colour,omitempty"`
}

func (c *Checkpoint) holds(elapsed time.Duration) bool {
	return elapsed >= time.Duration(c.Min) && (c.Max == 0 || elapsed < time.Duration(c.Max))
}

// State returns the state of that name, or a zero one.
func (l *Lifecycle) State(name string) State {
	if i := slices.IndexFunc(l.States, func(s State) bool { return s.Name == name }); i >= 0 {
		return l.States[i]
	}
	return State{}
}

// transition returns the transition of an action, in any case, or nil.
func (s *State) transition(action string) *Transition {
	return named(s.Transitions, action, func(t *Transition) string { return t.Action })
}

// item returns the check item of a name, in any case, or nil.
func (s *State) item(name string) *CheckItem {
	return named(s.Items, name, func(item *CheckItem) string { return item.Name })
}

func named[T any](list []T, name string, nameOf func(*T) string) (found *T) {
	for i := range list {
		if candidate := nameOf(&list[i]); candidate == name {
			return &list[i]
		} else if found == nil && strings.EqualFold(candidate, name) {
			found = &list[i]
		}
	}
	return found
}

func names[T any](list []T, nameOf func(T) string) []string {
	all := make([]string, len(list))
	for i := range list {
		all[i] = nameOf(list[i])
	}
	return all
}

func (s *State) actions() []string {
	return names(s.Transitions, func(t Transition) string { return t.Action })
}

func listed(words []string) string { return cmp.Or(strings.Join(words, ", "), "none") }

// Warnings says what in a lifecycle from WSO2 is not run, or blocks a
// transition for good.
func (l *Lifecycle) Warnings() (warnings []string) {
	for _, state := range l.States {
		for _, t := range state.Transitions {
			warn := func(format string, args ...any) {
				warnings = append(warnings, fmt.Sprintf("lifecycle %s, %s from %s: ", l.Name, t.Action, state.Name)+fmt.Sprintf(format, args...))
			}
			for _, what := range t.NotRun {
				warn("%s is not run", what)
			}
			for _, v := range t.Validators {
				if v.Unknown != "" {
					warn("it is blocked, because the validator %s cannot be evaluated: %s", v.Class, v.Unknown)
				}
			}
			if t.Closed {
				warn("its permissions admit nobody")
			}
		}
	}
	return warnings
}

// Lifecycles returns the deployed lifecycles, by name.
func Lifecycles(ctx context.Context, s space.Space) ([]Lifecycle, error) {
	lifecycles, err := readValues[Lifecycle](ctx, s)
	slices.SortFunc(lifecycles, func(a, b Lifecycle) int { return strings.Compare(a.Name, b.Name) })
	return lifecycles, err
}

// GetLifecycle returns a deployed lifecycle. If there is none such, the error
// is ErrNotFound.
func GetLifecycle(ctx context.Context, s space.Space, name string) (Lifecycle, error) {
	found, err := space.Read[Lifecycle](ctx, s, space.WithUnique(name))
	if errors.Is(err, space.ErrNotFound) {
		err = space.ErrNotFound.Errorf("there is no lifecycle %.80q: deploy a descriptor that has it", name)
	}
	return found.Value, err
}

func readValues[T any](ctx context.Context, s space.Space, options ...space.Option) ([]T, error) {
	found, err := space.ReadAll[T](ctx, s, options...)
	values := make([]T, len(found))
	for i := range found {
		values[i] = found[i].Value
	}
	return values, err
}
