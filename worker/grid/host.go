package grid

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/internal/confine"
)

// A Host runs the deployed workers that are placed on it. Its token needs the
// host grant.
type Host struct {
	// Name shows in status. It need not be unique, and defaults to the
	// machine's name.
	Name   string
	Labels []string
	// Handlers are the functions that workers may name in a handler action.
	Handlers map[string]worker.Handler
	// Takes gives a handler its template, for a worker that has none.
	Takes map[string]space.Template
	// Secret finds the value of ${secret:NAME}. It defaults to os.LookupEnv.
	Secret func(name string) (string, bool)
	// Private names files and folders that programs must not read. On Linux with
	// Landlock they cannot, nor the memory or environment of another process.
	// For that, the first program to start makes this process non-dumpable.
	Private []string
	// Unconfined runs programs with all the rights of the host's user, as on a
	// system without Landlock.
	Unconfined bool
	// HoldsAdmin says that the host's token is an admin's. Unless programs are
	// confined, it then runs only those that an admin has deployed.
	HoldsAdmin bool
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Run hosts workers until ctx ends, and returns when they have drained.
func (h *Host) Run(ctx context.Context, s space.Space) error {
	self := h.announcement()
	r := &hostRun{Host: h, space: s, self: self, sv: newSupervisor(s, self.ID, self.Name, h.Log), dirs: workdirs{open: map[string]*workdir{}}}
	if !h.Unconfined {
		r.policy = confine.New(h.Private...)
		defer r.policy.Close()
	}
	// Leaving before the drain lets other hosts start at once.
	r.sv.onStop = func() {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		// If this fails, the entries go with the session.
		_, _ = space.Do(leaving, space.OnPlatform(s), clearAll(templateOf[announcement](self.ID), templateOf[report](self.ID)))
	}
	watched := []space.Template{templateOf[Plan](""), templateOf[placement](self.ID), templateOf[announcement](self.ID)}
	err := r.sv.supervise(ctx, watched, func(ctx context.Context) ([]task, error) {
		n, err := space.Count[announcement](ctx, s, space.WithUnique(self.ID))
		if err == nil && n == 0 {
			err = r.announce(ctx)
		}
		if err != nil {
			return nil, err
		}
		return r.tasks(ctx)
	})
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("the token lacks the host grant")
	}
	return err
}

func (h *Host) announcement() announcement {
	// Without a name or addresses, the host only fails to match a list of machines.
	machine, _ := os.Hostname()
	addresses, _ := net.InterfaceAddrs()
	self := announcement{
		ID: rand.Text(), Name: cmp.Or(h.Name, machine), Machine: machine,
		Labels: h.Labels, Handlers: slices.Sorted(maps.Keys(h.Handlers)), Takes: h.Takes, Unfit: map[string]string{},
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			self.Addresses = append(self.Addresses, network.IP.String())
		}
	}
	return self
}

// A hostRun is one call of Host.Run.
type hostRun struct {
	*Host
	space space.Space
	sv    *supervisor
	dirs  workdirs
	// policy is nil if programs are not confined.
	policy *confine.Policy

	mu   sync.Mutex
	self announcement
}

func (r *hostRun) announce(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return putEphemeral(ctx, r.space, r.self.ID, r.self)
}

// noteFitness announces whether a worker could be built, if that is news.
func (r *hostRun) noteFitness(ctx context.Context, name, revision string, fit bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.self
	if next.Unfit = maps.Clone(next.Unfit); fit {
		delete(next.Unfit, name)
	} else {
		next.Unfit[name] = revision
	}
	if !maps.Equal(next.Unfit, r.self.Unfit) && putEphemeral(ctx, r.space, next.ID, next) == nil {
		r.self = next
	}
}

func (r *hostRun) tasks(ctx context.Context) ([]task, error) {
	placed, err := space.ReadAll[placement](ctx, r.space, space.WithUnique(r.sv.id))
	if err != nil || len(placed) == 0 {
		return nil, err
	}
	var tasks []task
	for e, err := range space.Scan(ctx, r.space, space.ReadOp{Search: space.Find(templateOf[Plan](""), 0)}) {
		var d space.Item[Plan]
		if err == nil {
			d, err = deploymentOf(e)
		}
		if err != nil {
			return nil, err
		}
		for _, spec := range d.Value.Workers {
			name := d.Value.qualify(spec.Name)
			if instances := placed[0].Value.Instances[name]; instances > 0 {
				tasks = append(tasks, task{name, workerRevision(&d.Entry, spec), instances, func(ctx context.Context, started func()) error {
					return r.runInstance(ctx, &d, spec, started)
				}})
			}
		}
	}
	return tasks, nil
}

// checkDeployer refuses a deployer whose programs could make it an admin.
func (r *hostRun) checkDeployer(ctx context.Context, deployer string) error {
	if r.policy != nil || !r.HoldsAdmin || deployer == space.System {
		return nil
	}
	token, err := space.Read[space.Token](ctx, r.space, space.WithUnique(deployer))
	if err == nil && !token.Value.Grants.Admin || errors.Is(err, space.ErrNotFound) {
		return errors.New("programs are not confined here and could read the admin token, so only an admin's run: " +
			"start a `space host` as another user, or deploy with an admin token")
	}
	return err
}

func (r *hostRun) runInstance(ctx context.Context, d *space.Item[Plan], spec worker.Spec, started func()) error {
	name, revision := d.Value.qualify(spec.Name), workerRevision(&d.Entry, spec)
	rt := worker.Runtime{Handlers: r.Handlers, Secret: r.Secret, Confine: r.policy, Output: func(line string) { r.sv.book.add(name, "output", line) }}
	if spec.Action.Command() != nil {
		if err := r.checkDeployer(ctx, d.Writer); err != nil {
			r.noteFitness(ctx, name, revision, false)
			return err
		}
		dir, release, err := r.dirs.acquire(ctx, r.space, &d.Value, spec.Files)
		if err != nil {
			return err
		}
		defer release()
		rt.Dir = dir
	}
	if len(spec.Action.Run) > 0 {
		run, err := spec.Daemon(rt)
		if r.noteFitness(ctx, name, revision, err == nil); err != nil {
			return err
		}
		started()
		return run(ctx)
	}
	if spec.TakesNothing() {
		if spec.Take = r.Takes[spec.Action.Handler]; spec.TakesNothing() {
			return errors.New("the worker has no template")
		}
	}
	w, err := spec.Build(rt)
	if r.noteFitness(ctx, name, revision, err == nil); err != nil {
		return err
	}
	w.Name, w.Log = name, r.sv.logOf(name)
	w.Observe = func(done, failed int) {
		r.sv.amend(name, func(g *group) { g.done, g.failed = g.done+int64(done), g.failed+int64(failed) })
	}
	s := space.As(r.space, d.Writer)
	if err := spec.Probe(ctx, s); err != nil {
		return err
	}
	started()
	return w.Run(ctx, s)
}
