//go:build unix

package faults

import (
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Order goes through the workflow in testdata, whose steps each add to Steps.
type Order struct {
	Round, Number, Steps int
	State                string
}

// A Tick makes the rule in testdata write a Tally, which counts the round's ticks.
type (
	Tick  struct{ Round, Number int }
	Tally struct{ Round, Number, Seen int }
)

// deployed follows the workflow and the rule across rounds, since a claim that a
// killed host held takes seconds to lapse. Each map has what was written and has
// not yet had its effect.
type deployed struct {
	orders, ticks map[Tick]bool
	closed, fired int
}

func deploy(r *rig) *deployed {
	r.space("deploy", "testdata/load.yaml")
	return &deployed{orders: map[Tick]bool{}, ticks: map[Tick]bool{}}
}

func (d *deployed) start(l *load) {
	produce := func(pending map[Tick]bool, write func(Tick) space.WriteOp) {
		next := Tick{l.round, 1}
		l.repeat(10*time.Millisecond, func(c *caller) {
			if _, ok := c.do(command(write(next))); ok {
				pending[next] = true
				next.Number++
			}
		})
	}
	produce(d.orders, func(t Tick) space.WriteOp {
		return must(space.NewWrite(Order{Round: t.Round, Number: t.Number, State: "NEW"}))
	})
	produce(d.ticks, func(t Tick) space.WriteOp { return must(space.NewWrite(t, space.TTL(time.Second))) })
}

// collect takes the closed orders and the tallies, and checks each.
func (d *deployed) collect(r *rig, s space.Space) error {
	var problems []error
	for _, order := range valuesOf[Order](r.drain(s, space.Match("Order", space.Eq("state", "CLOSED")))) {
		id := Tick{order.Round, order.Number}
		if !d.orders[id] || order.Steps != 3 {
			problems = append(problems, fmt.Errorf("the order, or a step of it, was repeated: %+v", order))
		}
		delete(d.orders, id)
		d.closed++
	}
	for _, tally := range valuesOf[Tally](r.drain(s, space.Match("Tally"))) {
		id := Tick{tally.Round, tally.Number}
		if !d.ticks[id] || tally.Seen != tally.Number {
			problems = append(problems, fmt.Errorf("the rule's input or output was lost or repeated: %+v", tally))
		}
		delete(d.ticks, id)
		d.fired++
	}
	return errors.Join(problems[:min(len(problems), 10)]...)
}

// finish waits for every order to close and every tick to be tallied.
func (d *deployed) finish(r *rig, s space.Space) {
	defer func() {
		if len(d.orders)+len(d.ticks) > 0 {
			r.t.Errorf("%d orders and %d ticks were lost", len(d.orders), len(d.ticks))
		}
	}()
	r.await("the workflow and the rule to finish", func() bool {
		r.check(d.collect(r, s))
		return len(d.orders)+len(d.ticks) == 0
	})
}
