package grid

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/internal/nap"
)

const (
	// scaleInterval is how often backlogs are counted. Counts are not logged.
	scaleInterval = 500 * time.Millisecond
	// scaleCalm is how long a backlog must stay low before instances go.
	scaleCalm = 10 * time.Second
)

// provision keeps the placements in step with the plans and the hosts.
func provision(ctx context.Context, s space.Space) error {
	return space.OnChange(ctx, s, steering, func() error {
		v, err := look(ctx, s)
		if err != nil {
			return err
		}
		ops, err := v.current.changeTo(v.place().layout)
		if err == nil && len(ops) > 0 {
			_, err = space.Do(ctx, space.OnPlatform(s), ops...)
		}
		return err
	})
}

// A layout counts instances by host id, then by "deployment/worker".
type layout map[string]map[string]int

func (l layout) changeTo(next layout) (ops []space.Op, _ error) {
	for _, host := range slices.Sorted(maps.Keys(l)) {
		if next[host] == nil {
			ops = append(ops, clearAll(templateOf[placement](host)))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(next)) {
		if maps.Equal(l[host], next[host]) {
			continue
		}
		put, err := space.Put(host, placement{host, next[host]})
		if err != nil {
			return nil, err
		}
		ops = append(ops, put)
	}
	return ops, nil
}

// A scaled worker is one whose instances follow its backlog.
type scaled struct {
	name string
	take space.Template
	worker.Scale
	instances int
	// needed is when the backlog last asked for that many.
	needed time.Time
}

func (v *view) scaled() (all []scaled) {
	for _, d := range v.plans {
		for _, spec := range d.Value.Workers {
			if name := d.Value.qualify(spec.Name); spec.Scale != nil && spec.Scale.Max > spec.Scale.Min {
				if take, known := v.takeOf(&spec); known {
					all = append(all, scaled{name, take, *spec.Scale, max(v.demands[name], spec.Scale.Min), time.Now()})
				}
			}
		}
	}
	return all
}

// autoscale keeps the demands in step with the backlogs: up at once, and down
// after a calm.
func autoscale(ctx context.Context, s space.Space, workers []scaled) error {
	for ; ctx.Err() == nil; nap.For(ctx, scaleInterval) {
		var counts census
		backlogs := make([]int64, len(workers))
		for i, w := range workers {
			counts.add(&backlogs[i], w.take, space.Ready|space.Claimed)
		}
		if err := counts.take(ctx, s); err != nil {
			return err
		}
		for i := range workers {
			if err := workers[i].follow(ctx, s, backlogs[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *scaled) follow(ctx context.Context, s space.Space, backlog int64) error {
	each := int64(max(w.Backlog, 1))
	asked := max(w.Min, int(min((backlog+each-1)/each, int64(w.Max))))
	if asked < w.instances && time.Since(w.needed) < scaleCalm {
		return nil
	} else if w.needed = time.Now(); asked == w.instances {
		return nil
	}
	put, err := space.Put(w.name, demand{asked})
	if err == nil {
		_, err = space.Do(ctx, space.OnPlatform(s), put)
	}
	if err == nil {
		w.instances = asked
	}
	return err
}
