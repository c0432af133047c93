package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// A view is the grid's entries, as read at about one time.
type view struct {
	plans              []space.Item[Plan]
	hosts              []announcement
	current            layout
	paused             map[string]bool
	overrides, demands map[string]int
}

// steering are the templates of the entries that decide the placements.
var steering = []space.Template{
	templateOf[Plan](""), templateOf[announcement](""), templateOf[pause](""), templateOf[override](""), templateOf[demand](""),
}

func look(ctx context.Context, s space.Space) (*view, error) {
	v := &view{current: layout{}, paused: map[string]bool{}, overrides: map[string]int{}, demands: map[string]int{}}
	// Deployments are in order of age, and so are hosts.
	for e, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Search{Templates: append(slices.Clip(steering), templateOf[placement](""))}}) {
		if err == nil {
			err = v.add(e)
		}
		if err != nil {
			return nil, explainDenial(err)
		}
	}
	return v, nil
}

func (v *view) add(e space.Entry) (err error) {
	switch e.Type {
	case Plan{}.EntryType():
		d := space.Item[Plan]{Entry: e}
		err = e.Fields.Decode(&d.Value)
		v.plans = append(v.plans, d)
	case announcement{}.EntryType():
		var h announcement
		err = e.Fields.Decode(&h)
		v.hosts = append(v.hosts, h)
	case placement{}.EntryType():
		var p placement
		err = e.Fields.Decode(&p)
		v.current[p.Host] = p.Instances
	case pause{}.EntryType():
		v.paused[e.Unique] = true
	case override{}.EntryType():
		v.overrides[e.Unique] = int(e.Fields.Get("instances").Int())
	case demand{}.EntryType():
		v.demands[e.Unique] = int(e.Fields.Get("instances").Int())
	}
	return err
}

// revision changes when any deployment does.
func (v *view) revision() string {
	var b strings.Builder
	for _, d := range v.plans {
		fmt.Fprint(&b, d.ID, ".", d.Version, " ")
	}
	return space.Digest(b.String())[:16]
}

// selected returns the deployment of a name or, if that is empty, all.
func (v *view) selected(name string) ([]space.Item[Plan], error) {
	if name == "" {
		return v.plans, nil
	} else if i := slices.IndexFunc(v.plans, func(d space.Item[Plan]) bool { return d.Value.Name == name }); i >= 0 {
		return v.plans[i : i+1], nil
	}
	return nil, errNotDeployed(name)
}

// wanted returns how many instances a worker is to have.
func (v *view) wanted(name string, spec *worker.Spec) int {
	switch asked, overridden := v.overrides[name]; {
	case v.paused[name]:
		return 0
	case overridden:
		return asked
	case spec.Scale != nil:
		return max(spec.Scale.Min, min(v.demands[name], spec.Scale.Max))
	default:
		return max(spec.Instances, 1)
	}
}

// takeOf returns what a worker takes, which a host's registration may supply.
func (v *view) takeOf(spec *worker.Spec) (_ space.Template, known bool) {
	if !spec.TakesNothing() {
		return spec.Take, true
	}
	for _, h := range v.hosts {
		if take, ok := h.Takes[spec.Action.Handler]; ok {
			return take, true
		}
	}
	return space.Template{}, false
}

// A census is many counts that are taken in one command.
type census struct {
	ops   []space.Op
	sums  []*int64
	homes []string // of each count's template
}

// add arranges for a count to be added to sum.
func (c *census) add(sum *int64, t space.Template, status space.Status) {
	c.ops = append(c.ops, space.CountOp{Templates: []space.Template{t}, Status: status})
	c.sums, c.homes = append(c.sums, sum), append(c.homes, cmp.Or(t.Queue, " "+t.Type))
}

// take counts. It leaves out types that the caller may not read, and queues
// that do not exist.
func (c *census) take(ctx context.Context, s space.Space) error {
	for len(c.ops) > 0 {
		reply, err := space.Do(ctx, space.OnPlatform(s), c.ops...)
		if !errors.Is(err, space.ErrDenied) && !errors.Is(err, space.ErrNotFound) {
			for i, result := range reply.Results {
				*c.sums[i] += result.Count
			}
			return err
		}
		var rest census
		for i, home := range c.homes {
			if home != c.homes[space.AsError(err).Op] {
				rest.ops, rest.sums, rest.homes = append(rest.ops, c.ops[i]), append(rest.sums, c.sums[i]), append(rest.homes, home)
			}
		}
		*c = rest
	}
	return nil
}
