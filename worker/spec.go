package worker

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Spec describes a worker as data, so that it can be stored in the space and
// run on any host.
type Spec struct {
	Name string
	// Take selects the entries. If it is zero, the host's registration of the
	// handler supplies it.
	Take   space.Template
	Action Action `space:",omitempty"`
	// To, if set, keeps the entry: the result is merged into it, and Field
	// gets the state of the first branch that applies.
	To    []Branch `space:",omitempty"`
	Field string   `space:",omitempty"`
	// Keep, without To, keeps the entry too, with just the result merged.
	Keep bool `space:",omitempty"`
	// Write, for an entry that is consumed, is the type of an entry to write,
	// with its fields and the result merged.
	Write string `space:",omitempty"`
	// Await holds an entry back until there is another that goes with it.
	Await *Await `space:",omitempty"`
	// Expire sends an entry that has waited too long to another state,
	// without the action.
	Expire *Expiry `space:",omitempty"`
	// Overdue makes the worker look only for the entries that Expire applies to.
	Overdue bool `space:",omitempty"`
	// Relay, if set, says what becomes of results in place of To and Write.
	Relay *Relay `space:",omitempty"`
	// Files is the digest of the files among which the action's program runs.
	Files string `space:",omitempty"`
	Options
	// Instances is how many run at once, over all hosts. Zero is one.
	Instances int `space:",omitempty"`
	// Hosts are the labels that a host must have.
	Hosts []string `space:",omitempty"`
	Placement
}

// TakesNothing reports whether Take is zero.
func (s *Spec) TakesNothing() bool {
	return s.Take.Type == "" && s.Take.Queue == "" && len(s.Take.Where) == 0
}

// A Branch is a state to go to, if a condition on the merged fields holds.
type Branch struct {
	State string
	When  string `space:",omitempty"`
}

// An Await pairs an entry with one of another type that has the same value in
// a field. That one is consumed, and its fields are merged in.
type Await struct {
	Type, By string
	// Queue names the Subscription that tells the worker where to look.
	Queue string `space:",omitempty"`
}

// An Expiry is the state for an entry that has stayed in its own for a time.
type Expiry struct {
	After time.Duration
	To    string
}

// A Placement says how many instances run, and where. Other workers are named
// as in their own deployment.
type Placement struct {
	// Scale, if set, replaces Spec.Instances.
	Scale *Scale `space:",omitempty"`
	// EveryHost runs the instances on each host that can, not once in all.
	EveryHost bool `space:",omitempty"`
	// PerHost and PerMachine, if not zero, cap the instances in one place.
	PerHost    int `space:",omitempty"`
	PerMachine int `space:",omitempty"`
	// Machines, if set, are the names or addresses of those that may run it.
	Machines []string `space:",omitempty"`
	// Requires lists the workers without which this one does not run.
	Requires []string `space:",omitempty"`
	// Colocated workers must be on its host. Opposed ones must not, and
	// Isolated ones must not even be on its machine.
	Colocated []string `space:",omitempty"`
	Opposed   []string `space:",omitempty"`
	Isolated  []string `space:",omitempty"`
}

// A Scale runs an instance for each Backlog entries, within bounds.
type Scale struct{ Min, Max, Backlog int }

// An Action is what a worker does to an entry. At most one of Set, Handler,
// Exec, Pipe, HTTP and Run is set. In the last four, and in the values of
// Headers and Env, the host replaces ${secret:NAME}.
type Action struct {
	// Set assigns in order, so each expression sees those before it.
	Set []Assignment `space:",omitempty"`
	// Handler names a Go function that a host has registered.
	Handler string `space:",omitempty"`
	// Exec is a program and its arguments, started for each entry.
	Exec []string `space:",omitempty"`
	// Pipe is a program that answers each line of JSON with one.
	Pipe []string `space:",omitempty"`
	// HTTP is a URL to post each entry to.
	HTTP    string            `space:"http,omitempty"`
	Headers map[string]string `space:",omitempty"`
	// Run is a program that is kept running, and is given no entries.
	Run []string `space:",omitempty"`
	// Dir is where a program runs, if not among the deployment's files.
	Dir string `space:",omitempty"`
	// Env is for a program's environment, or a handler's Job.Env.
	Env map[string]string `space:",omitempty"`
}

// Command returns the program that the action runs, with its arguments, or nil.
func (a *Action) Command() []string {
	switch {
	case len(a.Exec) > 0:
		return a.Exec
	case len(a.Pipe) > 0:
		return a.Pipe
	default:
		return a.Run
	}
}

// Kind returns the action's key in a descriptor, or "" if it does nothing.
func (a *Action) Kind() string {
	switch {
	case len(a.Set) > 0:
		return "set"
	case a.Handler != "":
		return "handler"
	case len(a.Exec) > 0:
		return "exec"
	case len(a.Pipe) > 0:
		return "pipe"
	case a.HTTP != "":
		return "http"
	case len(a.Run) > 0:
		return "run"
	default:
		return ""
	}
}

// An Assignment gives a field the value of an expression.
type Assignment struct{ Field, Expr string }
