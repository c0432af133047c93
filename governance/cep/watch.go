package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// A watch remembers which entries match, to tell when one starts or stops. A
// match whose values change is lost, and another found.
type watch struct {
	run     *run
	plan    *plan.Watch
	matches map[string]plan.Row // by the entry's id
}

func (w *watch) accept(_ int, time int64, _ plan.Row) {
	e := w.run.engine
	id := e.cause.ID.String()
	before, was := w.matches[id]
	var after plan.Row
	is := w.plan.Matches.Holds(&e.frame)
	for i := 0; is && i < len(w.plan.Values); i++ {
		if value := w.plan.Values[i]; value != nil {
			after = append(after, value(&e.frame))
		} else {
			after = append(after, space.String(id))
		}
	}
	if was {
		if is && !e.cause.Removed && slices.EqualFunc(before, after, space.Value.Equal) {
			return
		}
		drop(&w.matches, id)
		w.run.bytes -= keySize + rowSize(before)
	}
	if e.cause.Removed {
		if !was { // it is older than the rule
			before, was = after, is
		}
		is = false
	}
	if is {
		put(&w.matches, id, after)
		w.run.bytes += keySize + rowSize(after)
	}
	if w.plan.Lost && was {
		w.run.selectRow(time, before)
	} else if !w.plan.Lost && is {
		w.run.selectRow(time, after)
	}
}

func (w *watch) code(c *coder) {
	codeMap(c, &w.matches, func(_ string, row *plan.Row) { c.row(row) })
}
