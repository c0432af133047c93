package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// The kinds of WorkerStatus, besides those of services.
const (
	KindWorker = "worker"
	// KindState is a state that has entries, but no worker.
	KindState = "state"
	// KindType is a type that is watched, but that nothing takes.
	KindType = "type"
)

// A WorkerStatus describes one worker or service of a deployment, or entries
// that are left without one.
type WorkerStatus struct {
	Deployment string `json:"deployment"`
	Name       string `json:"name"`
	// Kind is one of the constants, or a service's kind.
	Kind    string `json:"kind"`
	Desired int    `json:"desired"`
	Running int    `json:"running"`
	Paused  bool   `json:"paused,omitempty"`
	// Hosts are the names of those that it is placed on.
	Hosts []string `json:"hosts,omitempty"`
	// Backlog counts the entries that wait for a worker or are in its hands,
	// and Dead those that it has given up on.
	Backlog int64 `json:"backlog"`
	Dead    int64 `json:"dead"`
	// Done and Failed count the attempts of the instances that now run. They
	// are up to a second old.
	Done   int64 `json:"done,omitempty"`
	Failed int64 `json:"failed,omitempty"`
	// Action is as in worker.Action.Kind.
	Action       string        `json:"action,omitempty"`
	Associations []Association `json:"associations,omitempty"`
	// Problem says why it is not running, if that is more than a matter of time.
	Problem string `json:"problem,omitempty"`
	// Failing is set if the problem is a failure on a host, and not the lack of one.
	Failing bool `json:"failing,omitempty"`
	Detail

	// placed is how many instances have a host.
	placed int
}

// An Association ties a worker's placement to that of another of its deployment.
type Association struct {
	// Kind is "requires", "colocated", "opposed" or "isolated".
	Kind   string `json:"kind"`
	Worker string `json:"worker"`
}

func associationsOf(spec *worker.Spec) (all []Association) {
	add := func(kind string, names []string) {
		for _, name := range names {
			all = append(all, Association{kind, name})
		}
	}
	add("requires", spec.Requires)
	add("colocated", spec.Colocated)
	add("opposed", spec.Opposed)
	add("isolated", spec.Isolated)
	return all
}

// settled reports whether the status will stay as it is by itself.
func (w *WorkerStatus) settled() bool {
	return w.Failing || w.Running == w.placed && w.Problem != noHosts
}

// Status describes the workers of one deployment or, if name is empty, of all.
// After each deployment's workers come its states and types that have none.
func Status(ctx context.Context, s space.Space, name string) ([]WorkerStatus, error) {
	// Reports come first: a host says that it is unfit before it reports the
	// failure, so the view then shows whether the worker is moving on.
	reports, err := space.ReadAll[report](ctx, s)
	if err != nil {
		return nil, explainDenial(err)
	}
	v, err := look(ctx, s)
	if err != nil {
		return nil, err
	}
	selected, err := v.selected(name)
	if err != nil {
		return nil, err
	}
	var all []WorkerStatus
	arranged, running := v.place(), indexReports(reports)
	for i := range selected {
		workers, err := v.workers(ctx, s, &selected[i], arranged, running)
		if err != nil {
			return nil, err
		}
		states, statesErr := v.unattendedStates(ctx, s, &selected[i].Value)
		types, typesErr := v.pilingTypes(ctx, s, &selected[i].Value)
		if err := cmp.Or(statesErr, typesErr); err != nil {
			return nil, err
		}
		all = slices.Concat(all, workers, states, types)
	}
	return all, nil
}

// A hostedTask is a part of a host's report.
type hostedTask struct {
	host, hostID string
	taskReport
}

func indexReports(reports []space.Item[report]) map[string][]hostedTask {
	byName := map[string][]hostedTask{}
	for _, r := range reports {
		for _, t := range r.Value.Tasks {
			byName[t.Name] = append(byName[t.Name], hostedTask{r.Value.Host, r.Unique, t})
		}
	}
	return byName
}

func (v *view) workers(ctx context.Context, s space.Space, d *space.Item[Plan], arranged *arrangement, running map[string][]hostedTask) ([]WorkerStatus, error) {
	plan := &d.Value
	all := make([]WorkerStatus, len(plan.Workers)+len(plan.Services))
	var counts census
	count := func(w *WorkerStatus, t space.Template) {
		counts.add(&w.Backlog, t, space.Live)
		counts.add(&w.Dead, t, space.Dead)
	}
	for i, spec := range plan.Workers {
		name, w := plan.qualify(spec.Name), &all[i]
		t := arranged.tenants[name]
		*w = WorkerStatus{
			Deployment: plan.Name, Name: spec.Name, Kind: KindWorker, Desired: t.wanted, Paused: v.paused[name],
			Action: spec.Action.Kind(), Associations: associationsOf(&spec), placed: t.placed,
		}
		if t.placed < t.wanted {
			w.Problem = t.problem
		}
		// A failure on a host that the worker is leaving is no longer a problem.
		tasks := slices.DeleteFunc(running[name], func(t hostedTask) bool { return t.Error != "" && arranged.layout[t.hostID][name] == 0 })
		w.tally(tasks, workerRevision(&d.Entry, spec))
		if take, known := v.takeOf(&spec); spec.Overdue {
			w.Action = "expire"
		} else if known {
			count(w, take)
			w.Warning = cmp.Or(v.rivalry(plan, &spec), w.Warning)
		}
	}
	for i, service := range plan.Services {
		owner, w := plan.Owner(service), &all[len(plan.Workers)+i]
		*w = WorkerStatus{Deployment: plan.Name, Name: service.Name, Kind: service.Kind, Paused: v.paused[owner]}
		if !w.Paused {
			w.Desired, w.placed = 1, 1
		}
		w.tally(running[owner], serviceRevision(&d.Entry, service))
		count(w, space.Template{Queue: owner})
		counts.deductJournal(&w.Backlog, owner)
		for _, typeName := range service.Takes {
			count(w, space.Match(typeName))
		}
	}
	err := counts.take(ctx, s)
	for i := range all {
		if w := &all[i]; w.Kind == KindWorker && w.Desired == 0 && w.Backlog > 0 && !w.Paused && w.Problem == "" {
			w.Warning = "it has entries to work on, but no instances"
		}
	}
	return all, err
}

// rivalry warns of a workflow's step that another deployment has too, as happens
// when a descriptor is deployed again under a new name.
func (v *view) rivalry(plan *Plan, step *worker.Spec) string {
	for i := 0; len(step.To) > 0 && i < len(v.plans); i++ {
		other := &v.plans[i].Value
		if other != plan && slices.ContainsFunc(other.Workers, func(w worker.Spec) bool { return w.Name == step.Name && w.Field == step.Field }) {
			return other.qualify(step.Name) + " takes the same entries; undeploy one of them"
		}
	}
	return ""
}

func (w *WorkerStatus) tally(tasks []hostedTask, revision string) {
	for _, t := range tasks {
		if t.Revision != revision {
			continue
		}
		w.Running, w.Done, w.Failed, w.Detail = w.Running+t.Running, w.Done+t.Done, w.Failed+t.Failed, t.Detail
		if w.Hosts = append(w.Hosts, t.host); t.Error != "" {
			w.Problem, w.Failing = fmt.Sprintf("on %s: %s", t.host, t.Error), true
		}
	}
}

// Await waits until each worker of a deployment either runs as desired or has a
// Problem. It returns their latest status, also if ctx ends first.
func Await(ctx context.Context, s space.Space, name string) (status []WorkerStatus, err error) {
	settled := errors.New("settled")
	err = space.OnChange(ctx, s, append(slices.Clip(steering), templateOf[report]("")), func() error {
		latest, err := Status(ctx, s, name)
		if err != nil {
			return err
		}
		status = latest
		if slices.ContainsFunc(status, func(w WorkerStatus) bool { return !w.settled() }) {
			return nil
		}
		return settled
	})
	if errors.Is(err, settled) {
		err = nil
	}
	return status, explainDenial(err)
}

// A HostStatus describes a host that is connected.
type HostStatus struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Machine  string   `json:"machine"`
	Labels   []string `json:"labels,omitempty"`
	Handlers []string `json:"handlers,omitempty"`
	// Running counts its instances by "deployment/worker".
	Running map[string]int `json:"running,omitempty"`
}

// Hosts lists the hosts, oldest first.
func Hosts(ctx context.Context, s space.Space) ([]HostStatus, error) {
	hosts, hostsErr := space.ReadAll[announcement](ctx, s)
	reports, reportsErr := space.ReadAll[report](ctx, s)
	running := map[string]map[string]int{}
	for _, r := range reports {
		running[r.Unique] = map[string]int{}
		for _, t := range r.Value.Tasks {
			running[r.Unique][t.Name] = t.Running
		}
	}
	all := make([]HostStatus, len(hosts))
	for i, item := range hosts {
		h := &item.Value
		all[i] = HostStatus{h.ID, h.Name, h.Machine, h.Labels, h.Handlers, running[h.ID]}
	}
	return all, explainDenial(cmp.Or(hostsErr, reportsErr))
}
