// Package workflow runs state machines over entries.
//
// A workflow has no engine of its own. Each step compiles to a worker that
// claims the entries in one state and advances them to the next, so an entry's
// fields are all the state there is. A descriptor's workflows section and a
// Workflow in Go compile to the same workers.
package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// DefaultField holds an entry's state unless its workflow names another.
const DefaultField = "state"

// A Workflow moves the entries of one type through states. A state without a
// step is final.
type Workflow struct {
	Type string
	// Field defaults to DefaultField.
	Field string
	// Start lists the states in which entries are written, from which all
	// others must be reachable. It defaults to the first step that no other
	// leads to, or else to the first.
	Start []string
	Steps []Step
}

// A Step is what happens to the entries in one state.
type Step struct {
	State string
	// Do is the action, as a function. The hosts get it from Workflow.Handlers.
	Do worker.Handler
	// Await holds an entry until there is one of another type to go with it.
	Await *worker.Await
	// To are the ways on, of which the first that applies is taken. A step
	// without any only has an Expire, and leaves its entries to others.
	To     []worker.Branch
	Expire *worker.Expiry
	// Worker has the step's options and placement, and any action other than
	// Do. Its other parts are set from the step.
	Worker worker.Spec
}

// To returns the one branch to a state.
func To(state string) []worker.Branch { return []worker.Branch{{State: state}} }

func (w *Workflow) field() string { return cmp.Or(w.Field, DefaultField) }

// workerName is also the name of the handler of a step's Do.
func (w *Workflow) workerName(step *Step) string { return w.Type + "." + step.State }

// Handlers returns the Do functions of the steps, for a grid.Host.
func (w *Workflow) Handlers() map[string]worker.Handler {
	handlers := map[string]worker.Handler{}
	for _, step := range w.Steps {
		if step.Do != nil {
			handlers[w.workerName(&step)] = step.Do
		}
	}
	return handlers
}

// AddTo checks the workflow, and adds it to a plan that has its name.
func (w *Workflow) AddTo(plan *grid.Plan) error {
	if fault := w.check(); fault != nil {
		return space.ErrInvalid.Errorf("workflow %s: %s", w.Type, fault.message)
	}
	w.addTo(plan)
	return nil
}

// Deploy deploys workflows under a name, as grid.Deploy does.
func Deploy(ctx context.Context, s space.Space, name string, workflows ...*Workflow) ([]grid.Change, error) {
	plan := &grid.Plan{Name: name}
	for _, w := range workflows {
		if err := w.AddTo(plan); err != nil {
			return nil, err
		}
	}
	return grid.Deploy(ctx, s, plan)
}

func (w *Workflow) addTo(plan *grid.Plan) {
	for _, step := range w.Steps {
		spec := step.Worker
		spec.Name, spec.Field, spec.Take = w.workerName(&step), w.field(), space.Match(w.Type, space.Eq(w.field(), step.State))
		if spec.To, spec.Expire = step.To, step.Expire; step.Do != nil {
			spec.Action.Handler = spec.Name
		}
		if step.Await != nil {
			// A queue starts with the entries that are there only when it is new,
			// so what it watches for is part of its name.
			terms := space.Digest(spec.Take.String() + "\x00" + step.Await.Type + "\x00" + step.Await.By)[:8]
			spec.Await = &worker.Await{Type: step.Await.Type, By: step.Await.By, Queue: plan.Name + "/" + spec.Name + ".await." + terms}
			plan.Queues = append(plan.Queues, spec.Subscription())
		}
		if len(step.To) > 0 {
			plan.Workers = append(plan.Workers, spec)
		}
		if step.Expire != nil {
			// A worker of its own, which any host can run even if none can run the step.
			plan.Workers = append(plan.Workers, worker.Spec{
				Name: spec.Name + ".expire", Field: spec.Field, Take: spec.Take, To: To(step.Expire.To), Await: spec.Await, Expire: step.Expire, Overdue: true,
			})
		}
	}
	if slices.ContainsFunc(w.Steps, func(step Step) bool { return step.Expire != nil }) {
		name := w.Type + "." + w.field()
		_ = grid.Declare(plan, name, space.Stay{Name: name, Type: w.Type, Field: w.field()}) // strings always encode
	}
	plan.Workflows = append(plan.Workflows, w.Graph())
}

// Graph returns the workflow's states and transitions.
func (w *Workflow) Graph() grid.Workflow {
	g := grid.Workflow{Type: w.Type, Field: w.field()}
	starts := w.starts()
	for _, step := range w.Steps {
		state := grid.State{Name: step.State, Start: slices.Contains(starts, step.State), Action: step.Worker.Action.Kind()}
		if len(step.To) > 0 {
			state.Worker = w.workerName(&step)
		}
		if step.Do != nil {
			state.Action = "handler"
		}
		if step.Await != nil {
			state.Awaits = step.Await.Type
		}
		g.States = append(g.States, state)
		g.Transitions = append(g.Transitions, step.transitions()...)
	}
	listed := map[string]bool{}
	for _, step := range w.Steps {
		listed[step.State] = true
	}
	for _, t := range g.Transitions {
		if !listed[t.To] {
			listed[t.To] = true
			g.States = append(g.States, grid.State{Name: t.To, Final: true})
		}
	}
	return g
}

func (s *Step) transitions() (all []grid.Transition) {
	for _, branch := range s.To {
		all = append(all, grid.Transition{From: s.State, To: branch.State, When: branch.When})
	}
	if s.Expire != nil {
		all = append(all, grid.Transition{From: s.State, To: s.Expire.To, After: space.Duration(s.Expire.After)})
	}
	return all
}

func (w *Workflow) starts() []string {
	if len(w.Start) > 0 || len(w.Steps) == 0 {
		return w.Start
	}
	entered := map[string]bool{}
	for _, step := range w.Steps {
		for _, t := range step.transitions() {
			entered[t.To] = entered[t.To] || t.To != t.From
		}
	}
	first := max(0, slices.IndexFunc(w.Steps, func(step Step) bool { return !entered[step.State] }))
	return []string{w.Steps[first].State}
}
