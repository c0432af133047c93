package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// Stateless reports whether each row depends on one event alone, so that it
// makes no difference which of two engines gets an event.
func (p *Program) Stateless() bool {
	return len(p.plan.Tables) == 0 && !slices.ContainsFunc(p.plan.Queries, func(q *plan.Query) bool {
		single, ok := q.Source.(*plan.Single)
		return !ok || single.Window != nil || len(q.Select.Aggregates) > 0 || q.Rate.Keep != plan.Unlimited || q.Partitioned
	})
}
