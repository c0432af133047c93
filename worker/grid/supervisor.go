package grid

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/internal/nap"
)

const (
	// restartDelay doubles with each failure in a row, up to maxRestartDelay.
	restartDelay    = time.Second
	maxRestartDelay = 8 * time.Second
	// settleTime is how long a task that has failed must run to count as well.
	settleTime = 2 * time.Second
	// RecoveryTime is how long a worker may still be Failing once the cause is gone.
	RecoveryTime = maxRestartDelay + settleTime + time.Second
)

// A task is something to keep running. It returns only when its context ends
// or it fails, and calls started once it is known to be able to work.
type task struct {
	name, revision string
	instances      int
	run            func(ctx context.Context, started func()) error
}

// detailInterval is how often a change of figures alone is published.
const detailInterval = time.Second

// A supervisor runs the tasks that it is told to, restarts those that fail, and
// keeps a report of them in the space.
type supervisor struct {
	space   space.Space
	id      string
	host    string
	log     *slog.Logger
	book    *logbook
	running sync.WaitGroup
	changed chan struct{}
	// onStop, if set, is called once nothing more is started or reported, while
	// the tasks drain.
	onStop func()

	mu     sync.Mutex
	groups map[string]*group
	// detailDue is set while a change of figures waits to be published.
	detailDue bool
}

// A group is the instances of one revision of a task.
type group struct {
	revision string
	// run is the latest task's. Within a revision, what it refers to may change:
	// deploying the same files anew stores them elsewhere.
	run     func(ctx context.Context, started func()) error
	stops   []context.CancelFunc
	started int
	failure error
	figures
}

type figures struct {
	done, failed int64
	detail       Detail
}

func newSupervisor(s space.Space, id, host string, log *slog.Logger) *supervisor {
	return &supervisor{
		space: s, id: id, host: host, log: cmp.Or(log, slog.Default()), book: newLogbook(s, host),
		changed: make(chan struct{}, 1), groups: map[string]*group{},
	}
}

// logOf returns the logger of a task, which also writes to the logbook.
func (sv *supervisor) logOf(name string) *slog.Logger {
	return slog.New(slog.NewMultiHandler(sv.log.Handler(), sv.book.handler(name)))
}

// supervise runs the tasks that desired returns, asking again whenever entries
// that match watched change. It returns once ctx has ended and they have
// stopped, or with a refusal that no retry can mend.
func (sv *supervisor) supervise(ctx context.Context, watched []space.Template, desired func(context.Context) ([]task, error)) error {
	defer sv.book.keep(ctx)()
	defer sv.running.Wait()
	if sv.onStop != nil {
		defer sv.onStop()
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return persist(ctx, sv.log, func() error { return sv.publish(ctx) }) })
	g.Go(func() error {
		return persist(ctx, sv.log, func() error {
			return space.OnChange(ctx, sv.space, watched, func() error {
				tasks, err := desired(ctx)
				if err == nil {
					sv.adjust(ctx, tasks)
				}
				return err
			})
		})
	})
	return g.Wait()
}

// persist runs f again after each failure that may pass, until ctx ends.
func persist(ctx context.Context, log *slog.Logger, f func() error) error {
	for {
		err := f()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the error comes of stopping
		} else if errors.Is(err, space.ErrUnauthenticated) || errors.Is(err, space.ErrDenied) {
			return err
		}
		log.Debug("retrying", "error", err)
		nap.For(ctx, restartDelay/4)
	}
}

func (sv *supervisor) adjust(ctx context.Context, tasks []task) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	old := sv.groups
	sv.groups = make(map[string]*group, len(tasks))
	for _, t := range tasks {
		g := old[t.name]
		if g != nil && g.revision == t.revision {
			delete(old, t.name)
		} else {
			g = &group{revision: t.revision}
		}
		sv.groups[t.name], g.run = g, t.run
		for g.shrink(t.instances); len(g.stops) < t.instances; {
			instance, stop := context.WithCancel(ctx)
			g.stops = append(g.stops, stop)
			sv.running.Go(func() { sv.keepRunning(instance, g, t.name) })
		}
	}
	for _, g := range old {
		g.shrink(0)
	}
	sv.signal()
}

func (g *group) shrink(n int) {
	for ; len(g.stops) > n; g.stops = g.stops[:len(g.stops)-1] {
		g.stops[len(g.stops)-1]()
	}
}

func (sv *supervisor) keepRunning(ctx context.Context, g *group, name string) {
	for delay := restartDelay; ctx.Err() == nil; delay = min(2*delay, maxRestartDelay) {
		sv.mu.Lock()
		run := g.run
		sv.mu.Unlock()
		settled, started := time.AfterFunc(settleTime, func() { sv.note(g, name, nil) }), 0
		err := run(ctx, func() {
			started++
			sv.count(g, 1)
		})
		if !settled.Stop() {
			delay = restartDelay
		}
		if errors.Is(err, space.ErrNotFound) {
			// A task that is undeployed loses its queue before it is told to stop.
			nap.For(ctx, restartDelay)
		}
		if ctx.Err() == nil {
			sv.note(g, name, cmp.Or(err, errors.New("it stopped")))
		}
		sv.count(g, -started)
		nap.For(ctx, delay)
	}
}

func (sv *supervisor) count(g *group, started int) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if g.started += started; g.failure == nil {
		sv.signal()
	}
}

func (sv *supervisor) note(g *group, name string, failure error) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if message(failure) == message(g.failure) {
		return
	}
	if g.failure = failure; failure != nil {
		sv.logOf(name).Warn("a worker failed, and will be restarted", "worker", name, "error", failure)
	}
	sv.signal()
}

// amend changes a task's figures, which are published in a while.
func (sv *supervisor) amend(name string, change func(*group)) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if g := sv.groups[name]; g != nil {
		was := g.figures
		if change(g); g.figures != was && !sv.detailDue {
			sv.detailDue = true
			time.AfterFunc(detailInterval, sv.signal)
		}
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (sv *supervisor) signal() {
	select {
	case sv.changed <- struct{}{}:
	default:
	}
}

// publish writes the report whenever it may have changed.
func (sv *supervisor) publish(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-sv.changed:
		}
		if err := putEphemeral(ctx, sv.space, sv.id, sv.report()); err != nil {
			sv.signal()
			return err
		}
	}
}

func (sv *supervisor) report() report {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	sv.detailDue = false
	r := report{Host: sv.host}
	for name, g := range sv.groups {
		t := taskReport{Name: name, Revision: g.revision, Error: message(g.failure), Done: g.done, Failed: g.failed, Detail: g.detail}
		if g.failure == nil {
			t.Running = min(g.started, len(g.stops))
		}
		r.Tasks = append(r.Tasks, t)
	}
	slices.SortFunc(r.Tasks, func(a, b taskReport) int { return strings.Compare(a.Name, b.Name) })
	return r
}

func putEphemeral[T any](ctx context.Context, s space.Space, unique string, v T) error {
	put, err := space.Put(unique, v)
	if put.Ephemeral = true; err == nil {
		_, err = space.Do(ctx, space.OnPlatform(s), put)
	}
	return err
}
