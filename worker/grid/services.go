package grid

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A ServiceFunc runs a service until its context ends. If it returns earlier,
// it is started again. Its predecessor may not have stopped yet, so it must
// fence what it writes.
type ServiceFunc func(ctx context.Context, env ServiceEnv) error

// A ServiceEnv is what a service runs with.
type ServiceEnv struct {
	// Space has every right. What a service does on its deployer's behalf, it
	// does through space.As.
	Space    space.Space
	Deployer string
	// Owner is as in Plan.Owner.
	Owner  string
	Config space.Fields
	Log    *slog.Logger
	// Describe replaces the service's Detail. It is cheap, and never blocks.
	Describe func(Detail)
}

// A Coordinator runs what a cluster has only one of: the provisioner, and the
// deployed services.
type Coordinator struct {
	// Name shows in status.
	Name string
	// Services are the functions for each Service.Kind.
	Services map[string]ServiceFunc
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Run coordinates until ctx ends. It needs the rights of space.System.
func (c *Coordinator) Run(ctx context.Context, s space.Space) error {
	sv := newSupervisor(s, "coordinator", c.Name, c.Log)
	provisioner := alwaysStarted("space.provisioner", "", func(ctx context.Context) error { return provision(ctx, s) })
	return sv.supervise(ctx, []space.Template{templateOf[Plan](""), templateOf[pause](""), templateOf[announcement]("")}, func(ctx context.Context) ([]task, error) {
		v, err := look(ctx, s)
		if err != nil {
			return nil, err
		}
		tasks := []task{provisioner}
		if scaled := v.scaled(); len(scaled) > 0 {
			tasks = append(tasks, alwaysStarted("space.scaler", fmt.Sprint(v.revision(), len(scaled)), func(ctx context.Context) error { return autoscale(ctx, s, scaled) }))
		}
		for _, d := range v.plans {
			for _, service := range d.Value.Services {
				owner := d.Value.Owner(service)
				if v.paused[owner] || slices.ContainsFunc(tasks, func(t task) bool { return t.name == owner }) {
					continue
				}
				env := ServiceEnv{Space: s, Deployer: d.Writer, Owner: owner, Config: service.Config, Log: sv.logOf(owner)}
				env.Describe = func(detail Detail) { sv.amend(owner, func(g *group) { g.detail = detail }) }
				tasks = append(tasks, task{owner, serviceRevision(&d.Entry, service), 1, c.runner(service.Kind, env)})
			}
		}
		return tasks, nil
	})
}

func alwaysStarted(name, revision string, run func(context.Context) error) task {
	return task{name, revision, 1, func(ctx context.Context, started func()) error {
		started()
		return run(ctx)
	}}
}

func (c *Coordinator) runner(kind string, env ServiceEnv) func(context.Context, func()) error {
	return func(ctx context.Context, started func()) error {
		run := c.Services[kind]
		if run == nil {
			return fmt.Errorf("node %s was built without the %s service", c.Name, kind)
		}
		started()
		return run(ctx, env)
	}
}
