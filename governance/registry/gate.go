package registry

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// A Gate is a kind of reason to refuse a change.
type Gate string

// The gates, in the order in which a transition meets them.
const (
	// GateState refuses a change that was meant for another state or stay, or
	// that the state does not offer.
	GateState     Gate = "state"
	GateRoles     Gate = "roles"
	GateChecks    Gate = "checks"
	GateVotes     Gate = "votes"
	GateTime      Gate = "time"
	GateRequire   Gate = "require"
	GateValidator Gate = "validator"
)

// An Obstacle is a gate that is shut, and why.
type Obstacle struct {
	Gate   Gate   `json:"gate"`
	Reason string `json:"reason"`
}

// obstacles returns the gates that are shut to anybody.
func (t *Transition) obstacles(state *State, stay *Stay, fields space.Fields, now time.Time) (shut []Obstacle) {
	refuse := func(gate Gate, format string, args ...any) {
		shut = append(shut, Obstacle{gate, fmt.Sprintf(format, args...)})
	}
	if t.Closed {
		refuse(GateRoles, "its permissions admit nobody")
	}
	if open := slices.DeleteFunc(slices.Clone(t.Checks), func(item string) bool { return slices.Contains(stay.Checked, item) }); len(open) > 0 {
		refuse(GateChecks, "these items are not ticked: %s", listed(names(open, strconv.Quote)))
	}
	if votes := stay.votesFor(t.Action); votes < t.Votes {
		refuse(GateVotes, "it has %d of the %d votes that it needs", votes, t.Votes)
	}
	elapsed := stay.elapsed(now)
	if elapsed < time.Duration(t.After) {
		refuse(GateTime, "it needs %s in %s, and has had %s", t.After, state.Name, elapsed.Truncate(time.Second))
	}
	if len(t.During) > 0 && !slices.ContainsFunc(state.Checkpoints, func(c Checkpoint) bool { return slices.Contains(t.During, c.Name) && c.holds(elapsed) }) {
		refuse(GateTime, "it is allowed only during %s, and %s have passed in %s", listed(t.During), elapsed.Truncate(time.Second), state.Name)
	}
	for _, source := range t.Require {
		condition, err := expr.Compile(source)
		holds := false
		if err == nil {
			holds, err = condition.Holds(fields)
		}
		if err != nil {
			refuse(GateRequire, "a requirement cannot be evaluated: %v", err)
		} else if !holds {
			refuse(GateRequire, "it requires %s", source)
		}
	}
	for i := range t.Validators {
		if reason := t.Validators[i].check(fields, stay); reason != "" {
			refuse(GateValidator, "%s", reason)
		}
	}
	return shut
}

func (s *Stay) votesFor(action string) (n int) {
	for _, ballot := range s.Votes {
		if ballot.Action == action {
			n++
		}
	}
	return n
}

// admits reports whether a token has one of roles, or none is needed.
func admits(roles []string, token *space.Token) bool {
	return len(roles) == 0 || slices.ContainsFunc(roles, func(role string) bool { return slices.Contains(token.Roles, role) })
}
