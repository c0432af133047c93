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

// A WorkerStatus describes one worker or service of a deployment.
type WorkerStatus struct {
	Deployment string `json:"deployment"`
	Name       string `json:"name"`
	// Kind is "worker", or a service's kind.
	Kind    string   `json:"kind"`
	Desired int      `json:"desired"`
	Running int      `json:"running"`
	Hosts   []string `json:"hosts,omitempty"`
	// Backlog counts the entries that wait for a worker, and Dead those that
	// it has given up on.
	Backlog int64 `json:"backlog"`
	Dead    int64 `json:"dead"`
	// Problem says why it is not running, if that is more than a matter of time.
	Problem string `json:"problem,omitempty"`
	Detail
}

// Status describes the workers of one deployment or, if name is empty, of all.
func Status(ctx context.Context, s space.Space, name string) ([]WorkerStatus, error) {
	deployed, plansErr := space.ReadAll[Plan](ctx, s)
	hosts, hostsErr := space.ReadAll[announcement](ctx, s)
	reports, reportsErr := space.ReadAll[report](ctx, s)
	if err := cmp.Or(plansErr, hostsErr, reportsErr); err != nil {
		return nil, err
	}
	if name != "" {
		if deployed = slices.DeleteFunc(deployed, func(d space.Item[Plan]) bool { return d.Value.Name != name }); len(deployed) == 0 {
			return nil, errNotDeployed(name)
		}
	}
	var all []WorkerStatus
	for _, d := range deployed {
		plan := &d.Value
		for _, spec := range plan.Workers {
			status := WorkerStatus{Deployment: plan.Name, Name: spec.Name, Kind: "worker", Desired: desiredInstances(&spec), Problem: unplaceable(&spec, values(hosts))}
			status.tally(values(reports), plan.Name+"/"+spec.Name, workerRevision(d.Writer, spec))
			if err := status.count(ctx, s, spec.Take); err != nil {
				return nil, err
			}
			all = append(all, status)
		}
		for _, service := range plan.Services {
			status := WorkerStatus{Deployment: plan.Name, Name: service.Name, Kind: service.Kind, Desired: 1}
			status.tally(values(reports), plan.Owner(service), serviceRevision(d.Writer, service))
			all = append(all, status)
		}
	}
	return all, nil
}

func unplaceable(spec *worker.Spec, hosts []announcement) string {
	problem := ""
	for _, h := range hosts {
		if problem = h.lacks(spec); problem == "" {
			return ""
		}
	}
	if problem == "" {
		return ""
	}
	return "no host has " + problem + "; it will run when one does"
}

func (w *WorkerStatus) tally(reports []report, name, revision string) {
	for _, r := range reports {
		for _, t := range r.Tasks {
			if t.Name != name || t.Revision != revision {
				continue
			}
			w.Running, w.Detail = w.Running+t.Running, t.Detail
			if w.Hosts = append(w.Hosts, r.Host); t.Error != "" {
				w.Problem = fmt.Sprintf("on %s: %s", r.Host, t.Error)
			}
		}
	}
}

func (w *WorkerStatus) count(ctx context.Context, s space.Space, take space.Template) error {
	templates := []space.Template{take}
	reply, err := space.Do(ctx, space.OnPlatform(s), space.CountOp{Templates: templates, Status: space.Live}, space.CountOp{Templates: templates, Status: space.Dead})
	if errors.Is(err, space.ErrDenied) {
		return nil
	} else if err == nil {
		w.Backlog, w.Dead = reply.Results[0].Count, reply.Results[1].Count
	}
	return err
}

// Await waits until each worker of a deployment either runs or has a Problem.
// It returns their latest status, also if ctx ends first.
func Await(ctx context.Context, s space.Space, name string) (status []WorkerStatus, err error) {
	settled := errors.New("settled")
	err = space.OnChange(ctx, s, []space.Template{templateOf[report](""), templateOf[announcement]("")}, func() error {
		latest, err := Status(ctx, s, name)
		if err != nil {
			return err
		}
		status = latest
		if slices.ContainsFunc(status, func(w WorkerStatus) bool { return w.Running < w.Desired && w.Problem == "" }) {
			return nil
		}
		return settled
	})
	if errors.Is(err, settled) {
		err = nil
	}
	return status, err
}
