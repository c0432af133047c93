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
	Log      *slog.Logger
}

// Run coordinates until ctx ends. It needs the rights of space.System.
func (c *Coordinator) Run(ctx context.Context, s space.Space) error {
	sv := &supervisor{space: s, id: "coordinator", host: c.Name, log: c.Log}
	provisioner := task{name: "space.provisioner", instances: 1, run: func(ctx context.Context) error { return provision(ctx, s) }}
	return sv.supervise(ctx, []space.Template{templateOf[Plan]("")}, func(ctx context.Context) ([]task, error) {
		deployed, err := space.ReadAll[Plan](ctx, s)
		tasks := []task{provisioner}
		for _, d := range deployed {
			for _, service := range d.Value.Services {
				env := ServiceEnv{Space: s, Deployer: d.Writer, Owner: d.Value.Owner(service), Config: service.Config, Log: c.Log}
				env.Describe = func(detail Detail) { sv.describe(env.Owner, detail) }
				if !slices.ContainsFunc(tasks, func(t task) bool { return t.name == env.Owner }) {
					tasks = append(tasks, task{env.Owner, serviceRevision(d.Writer, service), 1, c.runner(service.Kind, env)})
				}
			}
		}
		return tasks, err
	})
}

func (c *Coordinator) runner(kind string, env ServiceEnv) func(context.Context) error {
	return func(ctx context.Context) error {
		if run := c.Services[kind]; run != nil {
			return run(ctx, env)
		}
		return fmt.Errorf("node %s was built without the %s service", c.Name, kind)
	}
}
