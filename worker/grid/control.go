package grid

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// MaxInstances limits the instances of one worker.
const MaxInstances = 10_000

// A target is what "deployment/worker", or a deployment's name alone, stands for.
type target struct {
	// unchanged fences a command on the deployment being as it was read.
	unchanged space.CheckOp
	// workers and services hold names as in a placement. Shared services are
	// left out unless one is named.
	workers, services []string
}

func find(ctx context.Context, s space.Space, path string) (target, error) {
	deployment, name, named := strings.Cut(path, "/")
	d, err := space.Read[Plan](ctx, s, space.WithUnique(deployment))
	if errors.Is(err, space.ErrNotFound) {
		return target{}, errNotDeployed(deployment)
	} else if err != nil {
		return target{}, explainDenial(err)
	}
	t := target{unchanged: space.CheckOp{ID: d.ID, Version: d.Version}}
	var known []string
	for _, spec := range d.Value.Workers {
		if known = append(known, spec.Name); !named || spec.Name == name {
			t.workers = append(t.workers, d.Value.qualify(spec.Name))
		}
	}
	for _, service := range d.Value.Services {
		if known = append(known, service.Name); !named && !service.Shared || service.Name == name {
			t.services = append(t.services, d.Value.Owner(service))
		}
	}
	if named && !slices.Contains(known, name) {
		return target{}, space.ErrNotFound.Errorf("%s has no worker %.80q; it has %.400s", deployment, name, strings.Join(known, ", "))
	}
	return t, nil
}

func (t *target) all() []string { return slices.Concat(t.workers, t.services) }

// steer applies the operations that change returns for a target.
func steer(ctx context.Context, s space.Space, path string, change func(target) ([]space.Op, error)) error {
	for {
		t, err := find(ctx, s, path)
		if err != nil {
			return err
		}
		ops, err := change(t)
		if err != nil {
			return err
		}
		_, err = space.Do(ctx, space.OnPlatform(s), append(ops, t.unchanged)...)
		if redeployed := errors.Is(err, space.ErrConflict) && space.AsError(err).Op == len(ops); !redeployed {
			return explainDenial(err)
		}
	}
}

// Pause stops "deployment/worker", or all of a deployment, until Resume. What is
// in progress drains. Entries can still be written, and spend no attempts. A
// pause outlasts restarts and redeploys.
func Pause(ctx context.Context, s space.Space, path string) error {
	return steer(ctx, s, path, func(t target) (ops []space.Op, _ error) {
		for _, name := range t.all() {
			ops = append(ops, space.WriteOp{Type: pause{}.EntryType(), Fields: space.NewFields(space.F("name", name)), Unique: name, Replace: true})
		}
		return ops, nil
	})
}

// Resume undoes Pause.
func Resume(ctx context.Context, s space.Space, path string) error {
	return steer(ctx, s, path, func(t target) (ops []space.Op, _ error) {
		for _, name := range t.all() {
			ops = append(ops, clearAll(templateOf[pause](name)))
		}
		return ops, nil
	})
}

// Scale sets the instances of "deployment/worker", whatever its descriptor says,
// until Unscale or a deploy that changes the worker.
func Scale(ctx context.Context, s space.Space, path string, instances int) error {
	if instances < 0 || instances > MaxInstances {
		return space.ErrInvalid.Errorf("the number of instances must be from 0 to %d, not %d", MaxInstances, instances)
	}
	return steer(ctx, s, path, func(t target) ([]space.Op, error) {
		if len(t.services) > 0 && strings.Contains(path, "/") {
			return nil, space.ErrInvalid.Errorf("%s is a built-in service, of which exactly one runs", path)
		} else if !strings.Contains(path, "/") {
			return nil, space.ErrInvalid.Errorf("name the worker to scale, as %s/WORKER", path)
		}
		put, err := space.Put(t.workers[0], override{t.workers[0], instances})
		return []space.Op{put}, err
	})
}

// Unscale returns "deployment/worker", or all of a deployment, to the instances
// that its descriptor asks for.
func Unscale(ctx context.Context, s space.Space, path string) error {
	return steer(ctx, s, path, func(t target) (ops []space.Op, _ error) {
		for _, name := range t.workers {
			ops = append(ops, clearAll(templateOf[override](name)))
		}
		return ops, nil
	})
}
