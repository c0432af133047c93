package grid

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

func TestPlacement(t *testing.T) {
	hosts := []announcement{
		{ID: "1", Machine: "m", Handlers: []string{"h"}}, {ID: "2", Machine: "m"},
		{ID: "3", Machine: "n", Labels: []string{"gpu"}, Addresses: []string{"192.0.2.3"}},
	}
	type (
		spec = worker.Spec
		rule = worker.Placement
	)
	a, b, gpu := []string{"a"}, []string{"b"}, []string{"gpu"}
	for name, c := range map[string]struct {
		a, b    spec
		current layout
		want    string // the instances of a and b on each host, and any problems
	}{
		"spread":           {a: spec{Instances: 4}, b: spec{Instances: 2}, want: "a:112 b:110"},
		"stays put":        {current: layout{"3": {"d/a": 1, "d/b": 1}}, want: "a:001 b:001"},
		"label":            {a: spec{Instances: 2, Hosts: gpu}, b: spec{Hosts: []string{"tpu"}}, want: "a:002 b:000 no host has the label tpu"},
		"label + handler":  {b: spec{Hosts: gpu, Action: worker.Action{Handler: "h"}}, want: "a:100 b:000 no one host has the label gpu and the handler h"},
		"machines":         {a: spec{Placement: rule{Machines: []string{"192.0.2.3"}}}, want: "a:001 b:100"},
		"per host":         {b: spec{Instances: 5, Placement: rule{PerHost: 1}}, want: "a:100 b:111 2 of 5 instances have no host, because a host may run only 1"},
		"per machine":      {b: spec{Instances: 3, Placement: rule{PerMachine: 1}}, want: "a:100 b:011 1 of 3 instances"},
		"every host":       {a: spec{Instances: 2, Placement: rule{EveryHost: true}}, want: "a:222 b:010"},
		"opposed":          {a: spec{Instances: 4}, b: spec{Instances: 2, Placement: rule{Opposed: a}}, want: "a:202 b:020"},
		"opposed, no room": {a: spec{Hosts: gpu}, b: spec{Hosts: gpu, Placement: rule{Opposed: a}}, want: "a:001 b:000 1 of 1 instances have no host, because it may not share a host with a"},
		"isolated":         {b: spec{Instances: 2, Placement: rule{Isolated: a}}, want: "a:100 b:002"},
		"colocated":        {a: spec{Instances: 3, Placement: rule{Colocated: b}}, want: "a:300 b:100"},
		"colocated leads":  {b: spec{Hosts: gpu, Placement: rule{Colocated: a}}, want: "a:001 b:001"},
		"colocated, both":  {a: spec{Placement: rule{Colocated: b}}, b: spec{Placement: rule{Colocated: a}}, want: "a:100 b:100"},
		"colocated apart":  {a: spec{Hosts: gpu}, b: spec{Action: worker.Action{Handler: "h"}, Placement: rule{Colocated: a}}, want: "a:001 b:000 it must share a host with a"},
		"requires":         {a: spec{Placement: rule{Scale: new(worker.Scale)}}, b: spec{Placement: rule{Requires: a}}, want: "a:000 b:000 it requires a, which is not running"},
		"requires, both":   {a: spec{Placement: rule{Requires: b}}, b: spec{Placement: rule{Requires: a}}, want: "a:100 b:010"},
	} {
		c.a.Name, c.b.Name, c.a.Take.Type, c.b.Take.Type = "a", "b", "T", "T"
		v := view{hosts: hosts, current: c.current, plans: []space.Item[Plan]{{Value: Plan{Name: "d", Workers: []spec{c.a, c.b}}}}}
		arranged := v.place()
		var got []string
		for _, worker := range []string{"a", "b"} {
			l, name := arranged.layout, "d/"+worker
			if got = append(got, fmt.Sprintf("%s:%d%d%d", worker, l["1"][name], l["2"][name], l["3"][name])); arranged.tenants[name].placed < arranged.tenants[name].wanted {
				got = append(got, arranged.tenants[name].problem)
			}
		}
		if !strings.HasPrefix(strings.Join(got, " "), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if v.current = arranged.layout; fmt.Sprint(v.place().layout) != fmt.Sprint(arranged.layout) {
			t.Errorf("%s: placing again moves %v to %v", name, arranged.layout, v.place().layout)
		}
	}
}
