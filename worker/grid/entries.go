package grid

import (
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// An announcement says that a host is there, and what it can run.
type announcement struct {
	ID, Name, Machine           string
	Addresses, Labels, Handlers []string                  `space:",omitempty"`
	Takes                       map[string]space.Template `space:",omitempty"`
	// Unfit holds the revisions of the workers for which the host has turned out
	// to lack something, such as the program or a secret.
	Unfit map[string]string `space:",omitempty"`
}

// HostEntries is the type of the entries by which hosts announce themselves.
const HostEntries = "space.Host"

func (announcement) EntryType() string { return HostEntries }

// A placement is what one host is to run: instances by "deployment/worker".
type placement struct {
	Host      string
	Instances map[string]int
}

func (placement) EntryType() string { return "space.Placement" }

// A report is what one host runs. Its unique value is the host's id.
type report struct {
	Host  string
	Tasks []taskReport `space:",omitempty"`
}

func (report) EntryType() string { return "space.HostReport" }

type taskReport struct {
	// Name is "deployment/worker", or a service's Owner.
	Name         string
	Revision     string
	Running      int
	Done, Failed int64  `space:",omitempty"`
	Error        string `space:",omitempty"`
	Detail
}

// A Detail is what a service says about itself in status.
type Detail struct {
	// Figures are named numbers, such as a rule's firings.
	Figures space.Fields `json:"figures,omitzero" space:"figures,omitempty"`
	// Warning is what needs attention, although the service runs.
	Warning string `json:"warning,omitempty"`
}

// The three that follow have the name of their worker as their unique value.
// An operator's also have it as a field, for the copies in the audit log.

// A pause keeps a worker or a service from running.
type pause struct{ Name string }

func (pause) EntryType() string { return "space.Pause" }

// An override is the number of instances that an operator has asked for.
type override struct {
	Name      string
	Instances int
}

func (override) EntryType() string { return "space.Scale" }

// A demand is the number of instances that a worker's backlog asks for.
type demand struct{ Instances int }

func (demand) EntryType() string { return "space.Demand" }

func templateOf[T any](unique string) space.Template {
	return space.Template{Type: space.TypeOf[T](), Unique: unique}
}

func clearAll(templates ...space.Template) space.ClearOp {
	return space.ClearOp{Templates: templates, Status: space.AnyStatus}
}

// revisionOf identifies what a task runs, so that it restarts when that changes.
func revisionOf[T any](origin string, definition T) string {
	fields, _ := space.Marshal(definition) // it was read from an entry
	return space.Digest(origin + "\x00" + fields.Encoded())[:16]
}

// originOf tells a deployment from an earlier one of its name, whose state is
// gone, and from one by another deployer.
func originOf(deployment *space.Entry) string {
	return deployment.ID.String() + " " + deployment.Writer
}

func workerRevision(deployment *space.Entry, spec worker.Spec) string {
	spec.Instances, spec.Hosts, spec.Placement = 0, nil, worker.Placement{}
	return revisionOf(originOf(deployment), spec)
}

func serviceRevision(deployment *space.Entry, s Service) string {
	if s.Shared {
		return revisionOf(space.System, s)
	}
	return revisionOf(originOf(deployment), s)
}
