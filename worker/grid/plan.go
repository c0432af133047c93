// Package grid deploys workers and keeps them running.
//
// All its state is entries. Deploy stores a Plan. Each Host announces itself
// and runs what its placement says. The provisioner writes the placements, so
// that the instances that run are those that the plans ask for.
package grid

import (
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
}

// A File is one that travels with a plan.
type File struct {
	// Name is a relative path, with slashes.
	Name       string
	Executable bool `space:",omitempty"`
	// Data is kept apart from the plan. Deploy sets Size and Digest from it.
	Data   []byte `space:"-"`
	Size   int
	Digest string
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
	// counts them as its backlog, and knows that they do not pile up.
	Takes []string `space:",omitempty"`
}

// StateEntries is the type under which services keep their state. Those whose
// field "owner" is a service's Owner, and that owner's blobs, are dropped with
// the service.
const StateEntries = "space.State"

// Owner returns the name under which a service of this plan runs and keeps its
// state.
func (p *Plan) Owner(s Service) string {
	if s.Shared {
		return s.Name
	}
	return p.Name + "/" + s.Name
}

// An announcement says that a host is there, and what it can run.
type announcement struct {
	ID, Name         string
	Labels, Handlers []string `space:",omitempty"`
}

func (announcement) EntryType() string { return "space.Host" }

// A placement is what one host is to run: instances by "deployment/worker".
type placement struct {
	Host      string
	Instances map[string]int
}

func (placement) EntryType() string { return "space.Placement" }

// A report is what one host runs.
type report struct {
	Host  string
	Tasks []taskReport `space:",omitempty"`
}

func (report) EntryType() string { return "space.HostReport" }

type taskReport struct {
	// Name is "deployment/worker", or a service's Owner.
	Name     string
	Revision string
	Running  int
	Error    string `space:",omitempty"`
	Detail
}

// A Detail is what a service says about itself in status.
type Detail struct {
	// Figures are named numbers, such as a rule's firings.
	Figures space.Fields `json:"figures,omitzero" space:"figures,omitempty"`
	// Warning is what needs attention, although the service runs.
	Warning string `json:"warning,omitempty"`
}

func templateOf[T any](unique string) space.Template {
	return space.Template{Type: space.TypeOf[T](), Unique: unique}
}

// revisionOf identifies what a task runs, so that it restarts when that changes.
func revisionOf[T any](deployer string, definition T) string {
	fields, _ := space.Marshal(definition) // it was read from an entry
	return space.Digest(deployer + "\x00" + fields.Encoded())[:16]
}

func workerRevision(deployer string, spec worker.Spec) string {
	spec.Instances, spec.Hosts = 0, nil
	return revisionOf(deployer, spec)
}

func serviceRevision(deployer string, s Service) string {
	if s.Shared {
		deployer = space.System
	}
	return revisionOf(deployer, s)
}
