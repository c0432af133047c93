package grid

import (
	"context"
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
		var d space.Item[Plan]
		d, err = deploymentOf(e)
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

// deploymentOf decodes a plan that may be kept for long. It shares no memory with
// the reply that e came in, which holds every other plan too.
func deploymentOf(e space.Entry) (space.Item[Plan], error) {
	d := space.Item[Plan]{Entry: space.Entry{ID: e.ID, Version: e.Version, Writer: strings.Clone(e.Writer)}}
	err := e.Fields.Clone().Decode(&d.Value)
	return d, err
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
