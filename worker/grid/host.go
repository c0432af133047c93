package grid

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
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
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Run hosts workers until ctx ends, and returns when they have drained.
func (h *Host) Run(ctx context.Context, s space.Space) error {
	machine, _ := os.Hostname() // the name is only for display
	self := announcement{ID: rand.Text(), Name: cmp.Or(h.Name, machine), Labels: h.Labels, Handlers: slices.Sorted(maps.Keys(h.Handlers))}
	sv := &supervisor{space: s, id: self.ID, host: self.Name, log: cmp.Or(h.Log, slog.Default())}

	// Leaving before the drain lets other hosts start at once.
	left := make(chan struct{})
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		defer close(left)
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		// If this fails, the entries go with the session.
		_, _ = space.Do(leaving, space.OnPlatform(s), clearAll(templateOf[announcement](self.ID)), clearAll(templateOf[report](self.ID)))
	})
	defer func() {
		stop()
		<-left
	}()

	watched := []space.Template{templateOf[Plan](""), templateOf[placement](self.ID), templateOf[announcement](self.ID)}
	return sv.supervise(ctx, watched, func(ctx context.Context) ([]task, error) {
		n, err := space.Count[announcement](ctx, s, space.WithUnique(self.ID))
		if err == nil && n == 0 {
			err = putEphemeral(ctx, s, self.ID, self)
		}
		if err != nil {
			return nil, err
		}
		return h.tasks(ctx, s, self.ID, sv.log)
	})
}

func (h *Host) tasks(ctx context.Context, s space.Space, id string, log *slog.Logger) ([]task, error) {
	placed, err := space.ReadAll[placement](ctx, s, space.WithUnique(id))
	if err != nil || len(placed) == 0 {
		return nil, err
	}
	deployed, err := space.ReadAll[Plan](ctx, s)
	var tasks []task
	for _, d := range deployed {
		for _, spec := range d.Value.Workers {
			name := d.Value.Name + "/" + spec.Name
			instances := placed[0].Value.Instances[name]
			if instances == 0 {
				continue
			}
			tasks = append(tasks, task{name, workerRevision(d.Writer, spec), instances, func(ctx context.Context) error {
				w, err := spec.Build(worker.Runtime{Handlers: h.Handlers})
				if err != nil {
					return err
				}
				w.Name, w.Log = name, log
				return w.Run(ctx, space.As(s, d.Writer))
			}})
		}
	}
	return tasks, err
}
