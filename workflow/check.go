package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// A fault is why a workflow cannot run.
type fault struct {
	// state names the step that is at fault, if one is.
	state   string
	message string
}

func faultAt(state, format string, args ...any) *fault {
	return &fault{state, fmt.Sprintf(format, args...)}
}

// check returns the workflow's first fault, or nil.
func (w *Workflow) check() *fault {
	if err := space.CheckTypeName(w.Type); err != nil {
		return faultAt("", "%v", err)
	} else if space.IsPlatformType(w.Type) {
		return faultAt("", "%s belongs to the platform", w.Type)
	} else if len(w.Steps) == 0 {
		return faultAt("", "a workflow needs at least one step")
	}
	steps := map[string]*Step{}
	for i := range w.Steps {
		step := &w.Steps[i]
		if step.State == "" || steps[step.State] != nil {
			return faultAt(step.State, "each step needs a state of its own, not %q", step.State)
		} else if problem := step.problem(w.Type); problem != "" {
			return faultAt(step.State, "step %s %s", step.State, problem)
		}
		steps[step.State] = step
	}
	return w.checkReach(steps)
}

func (s *Step) problem(typeName string) string {
	acts := s.Do != nil || s.Worker.Action.Kind() != ""
	switch {
	case len(s.To) == 0 && (s.Expire == nil || acts || s.Await != nil):
		return "needs a state to go to"
	case s.Do != nil && s.Worker.Action.Kind() != "":
		return "has two actions"
	case s.Await != nil && (s.Await.Type == "" || s.Await.By == ""):
		return "must await a type by a field"
	case s.Await != nil && (s.Await.Type == typeName || space.IsPlatformType(s.Await.Type)):
		return "cannot await " + s.Await.Type + ": it would take the entry, so it must be another type of your own"
	case s.Expire != nil && (s.Expire.After <= 0 || s.Expire.To == ""):
		return "must expire after a time, to a state"
	case s.Await == nil && len(s.To) > 0 && !slices.ContainsFunc(s.To, func(b worker.Branch) bool { return b.State != s.State }):
		return "leads only to itself, and would run forever"
	}
	for i, branch := range s.To {
		if branch.State == "" {
			return "has a branch without a state"
		} else if i > 0 && s.To[i-1].When == "" {
			return "never reaches its branch to " + branch.State + ", because the one before it has no condition"
		} else if branch.When == "" {
			continue
		} else if _, err := expr.Compile(branch.When); err != nil {
			return "has a bad condition " + err.Error()
		}
	}
	return ""
}

func (w *Workflow) checkReach(steps map[string]*Step) *fault {
	starts := w.starts()
	reached := map[string]bool{}
	var finals []string
	for _, state := range starts {
		if steps[state] == nil {
			return faultAt("", "the start state %s has no step", state)
		}
	}
	for open := slices.Clone(starts); len(open) > 0; open = open[1:] {
		state := open[0]
		if reached[state] {
			continue
		} else if reached[state] = true; steps[state] == nil {
			finals = append(finals, state)
			continue
		}
		for _, t := range steps[state].transitions() {
			open = append(open, t.To)
		}
	}
	for _, step := range w.Steps {
		if reached[step.State] {
			continue
		}
		ends := ""
		if len(finals) > 0 {
			ends = ", whose entries end in " + strings.Join(finals, " or ")
		}
		return faultAt(step.State, "step %s is unreachable from %s%s: correct the state that should lead to it or, if entries are written in it, add `start: [%s]`",
			step.State, strings.Join(starts, " and "), ends, strings.Join(append(slices.Clip(starts), step.State), ", "))
	}
	return nil
}
