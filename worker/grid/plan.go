// Package grid deploys workers and keeps them running.
//
// All its state is entries. Deploy stores a Plan. Each Host announces itself
// and runs what its placement says. The provisioner writes the placements, so
// that the instances that run are those that the plans ask for.
package grid

import (
	"io/fs"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// A Plan is a deployment as data: what a descriptor compiles to.
type Plan struct {
	Name    string
	Workers []worker.Spec `space:",omitempty"`
	// Services are run by the cluster's leader.
	Services []Service `space:",omitempty"`
	// Declarations are stored for as long as a deployment has them. Two
	// deployments may share one, if they agree on it.
	Declarations []Declaration `space:",omitempty"`
	// Queues are durable subscriptions. Their names are the deployment's own.
	Queues []space.SubscribeOp `space:",omitempty"`
	// Files travel to the hosts, where programs run among them.
	Files []File `space:",omitempty"`
	// Bundles are the stored sets of files that Workers name. Deploy sets them.
	Bundles []Bundle `space:",omitempty"`
	// Workflows describe the state machines that some of the Workers make up.
	Workflows []Workflow `space:",omitempty"`
	// Notes are for the deployer, such as what a descriptor says in vain.
	Notes []string `space:"-"`
	// Amend adjusts a copy of the plan to the one that it replaces, which is nil
	// if there is none. They run again if another deploy gets in between.
	Amend []func(previous, next *Plan) error `space:"-"`
}

// EntryType implements space.Typed. The entry's writer is the deployer.
func (Plan) EntryType() string { return "space.Deployment" }

// A Declaration is a platform entry, such as a type or a lifecycle.
type Declaration struct {
	Type, Name string
	Fields     space.Fields
}

// Declare adds v to the plan's declarations.
func Declare[T any](p *Plan, name string, v T) error {
	fields, err := space.Marshal(v)
	p.Declarations = append(p.Declarations, Declaration{space.TypeOf[T](), name, fields})
	return err
}

// A Service is a built-in worker of which the cluster runs exactly one.
type Service struct {
	// Kind selects the ServiceFunc.
	Kind string
	Name string
	// Shared services run once for all the deployments that need them.
	Shared bool         `space:",omitempty"`
	Config space.Fields `space:",omitempty"`
	// Takes names the types that the service takes from the space itself. Status
	// counts them as its backlog, and knows that they do not pile up. Deploy
	// refuses a worker that takes them too.
	Takes []string `space:",omitempty"`
	// Types names the types whose entries are dropped with the service.
	Types []string `space:",omitempty"`
}

// StateEntries is the type under which services keep their state. Those whose
// field "owner" is a service's Owner, and that owner's blobs, are dropped with
// the service, as is a subscription of that name. In the one whose unique value
// is the Owner, the field "journal" may count the entries that the service has
// read but keeps in that queue. Status leaves them out of its backlog.
const StateEntries = "space.State"

// Owner returns the name under which a service of this plan runs and keeps its
// state.
func (p *Plan) Owner(s Service) string {
	if s.Shared {
		return s.Name
	}
	return p.qualify(s.Name)
}

// qualify returns the name that one of the plan's workers has in the cluster.
func (p *Plan) qualify(name string) string { return p.Name + "/" + name }

// check refuses what a descriptor cannot say, but a Go program can.
func (p *Plan) check() error {
	if p.Name == "" || strings.Contains(p.Name, "/") {
		return space.ErrInvalid.Errorf("a deployment needs a name, without a slash, not %.80q", p.Name)
	}
	names := map[string]bool{}
	for _, spec := range p.Workers {
		if spec.Name == "" || names[spec.Name] {
			return space.ErrInvalid.Errorf("each worker of %s needs a name of its own, not %.80q", p.Name, spec.Name)
		} else if spec.TakesNothing() && spec.Action.Handler == "" && len(spec.Action.Run) == 0 {
			return space.ErrInvalid.Errorf("worker %s needs a type to take", spec.Name)
		} else if spec.Instances > MaxInstances || spec.Scale != nil && max(spec.Scale.Min, spec.Scale.Max) > MaxInstances {
			return space.ErrInvalid.Errorf("worker %s is over the limit of %d instances", spec.Name, MaxInstances)
		}
		names[spec.Name] = true
	}
	for _, s := range p.Services {
		if names[s.Name] && !s.Shared {
			return space.ErrInvalid.Errorf("two parts of %s have the name %s", p.Name, s.Name)
		}
		names[s.Name] = names[s.Name] || !s.Shared
	}
	for _, f := range p.Files {
		if !fs.ValidPath(f.Name) {
			return space.ErrInvalid.Errorf("the file %.80q must have a relative name, within the folder", f.Name)
		}
	}
	return nil
}
