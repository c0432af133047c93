package grid

import (
	"context"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// maxStrays bounds the unknown states of one workflow that status names.
	maxStrays = 10
	// stateField is where workers outside a workflow are taken to find a state.
	stateField = "state"
)

// unattendedStates finds the states that have entries but no worker, in any
// deployment. That is as it should be for a final state, and a Problem for one
// that the workflow does not know.
func (v *view) unattendedStates(ctx context.Context, s space.Space, plan *Plan) (found []WorkerStatus, _ error) {
	for i, w := range slices.Concat(plan.Workflows, impliedWorkflows(plan)) {
		var counts census
		var total int64
		w.count(&counts)
		counts.add(&total, space.Match(w.Type), space.Live)
		if err := counts.take(ctx, s); err != nil {
			return nil, err
		}
		add := func(state space.Value, n int64) *WorkerStatus {
			if n == 0 || v.attends(w.Type, space.NewFields(space.F(w.Field, state))) {
				return new(WorkerStatus)
			}
			name := state.String()
			if state.Kind() == space.KindString {
				name = state.Text()
			}
			found = append(found, WorkerStatus{Deployment: plan.Name, Name: fmt.Sprintf("%s.%.80s", w.Type, name), Kind: KindState, Backlog: n})
			return &found[len(found)-1]
		}
		var known []space.Value
		for _, state := range w.States {
			if known, total = append(known, space.String(state.Name)), total-state.Live; state.Final {
				add(space.String(state.Name), state.Live)
			}
		}
		for strays := 0; total > 0 && strays < maxStrays; strays++ {
			state, n, err := stray(ctx, s, &w, known)
			if err != nil {
				return nil, err
			} else if n == 0 {
				break
			}
			known, total = append(known, state), total-n
			if status := add(state, n); i < len(plan.Workflows) {
				status.Problem = fmt.Sprintf("no worker takes %s entries whose %s is %.80s: give the workflow that step, or update them", w.Type, w.Field, state)
			}
		}
	}
	return found, nil
}

// stray returns a state that is not among known, and how many entries have it.
func stray(ctx context.Context, s space.Space, w *Workflow, known []space.Value) (state space.Value, n int64, _ error) {
	unknown := space.Match(w.Type, space.Cond{Field: w.Field, Op: space.OpNotIn, Value: space.List(known...)})
	reply, err := space.Do(ctx, s, space.ReadOp{Search: space.Find(unknown, 1), Status: space.Live})
	if err != nil || len(reply.Last().Entries) == 0 {
		return state, 0, err
	}
	state = reply.Last().Entries[0].Fields.Get(w.Field)
	var counts census
	counts.add(&n, space.Match(w.Type, space.Eq(w.Field, state)), space.Live)
	err = counts.take(ctx, s)
	return state, n, err
}

// impliedWorkflows returns one for each type that plain workers take by state.
func impliedWorkflows(plan *Plan) (implied []Workflow) {
	for _, spec := range plan.Workers {
		take := &spec.Take
		ofType := func(w Workflow) bool { return w.Type == take.Type }
		if take.Queue != "" || len(take.Where) != 1 || take.Where[0].Field != stateField || slices.ContainsFunc(plan.Workflows, ofType) {
			continue
		} else if !slices.ContainsFunc(implied, ofType) {
			implied = append(implied, Workflow{Type: take.Type, Field: stateField})
		}
	}
	return implied
}

// attends reports whether any worker takes some entries with these fields.
func (v *view) attends(typeName string, fields space.Fields) bool {
	for _, d := range v.plans {
		for _, spec := range d.Value.Workers {
			take, _ := v.takeOf(&spec)
			if take.Type == typeName && take.Queue == "" && !slices.ContainsFunc(take.Where, func(c space.Cond) bool {
				_, given := fields.Lookup(c.Field)
				return given && !c.Holds(fields)
			}) {
				return true
			}
		}
	}
	return false
}

// pilingTypes finds the types that a deployment only gets copies of, and whose
// originals nothing that is deployed ever takes.
func (v *view) pilingTypes(ctx context.Context, s space.Space, plan *Plan) (found []WorkerStatus, _ error) {
	if len(plan.Queues) == 0 {
		return nil, nil
	}
	declared, err := space.ReadAll[space.Type](ctx, s)
	if err != nil {
		return nil, err
	}
	leaving, supertypes := v.takenTypes(), map[string]string{}
	for _, t := range declared {
		supertypes[t.Value.Name] = t.Value.Extends
		leaving[t.Value.Name] = leaving[t.Value.Name] || t.Value.TTL > 0
	}
	var watched []string
	for _, q := range plan.Queues {
		for _, t := range q.Templates {
			name := t.Type
			for depth := 0; name != "" && !leaving[name] && depth < space.MaxDepth; depth++ {
				name = supertypes[name]
			}
			if name == "" && t.Type != "" && !space.IsPlatformType(t.Type) && !slices.Contains(watched, t.Type) {
				watched = append(watched, t.Type)
			}
		}
	}
	var counts census
	found = make([]WorkerStatus, len(watched))
	for i, name := range watched {
		found[i] = WorkerStatus{Deployment: plan.Name, Name: name, Kind: KindType}
		found[i].Warning = fmt.Sprintf("%s only piles up: nothing that is deployed takes it. If nothing else does, add `consume: [%[1]s]` or give it a ttl", name)
		counts.add(&found[i].Backlog, space.Match(name), space.Ready)
	}
	err = counts.take(ctx, s)
	return slices.DeleteFunc(found, func(w WorkerStatus) bool { return w.Backlog == 0 }), err
}

func (v *view) takenTypes() map[string]bool {
	taken := map[string]bool{}
	for _, d := range v.plans {
		for _, spec := range d.Value.Workers {
			if take, _ := v.takeOf(&spec); take.Queue == "" {
				taken[take.Type] = true
			}
			if spec.Await != nil {
				taken[spec.Await.Type] = true
			}
		}
		for _, service := range d.Value.Services {
			for _, name := range slices.Concat(service.Takes, service.Types) {
				taken[name] = true
			}
		}
		for _, q := range d.Value.Queues {
			for _, t := range q.Templates {
				taken[t.Type] = taken[t.Type] || q.Consume
			}
		}
	}
	return taken
}
