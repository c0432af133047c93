package grid_test

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func TestAWorkerCannotTakeWhatAServiceTakes(t *testing.T) {
	taker, subtype := planOf(worker.Spec{Action: slow}), &grid.Plan{Name: "subtype"}
	service := &grid.Plan{Name: "service", Services: []grid.Service{{Kind: "log", Name: "log", Takes: []string{"Event"}}}}
	check(t, grid.Declare(service, "Event", space.Type{Name: "Event"}))
	check(t, grid.Declare(subtype, "Task", space.Type{Name: "Task", Extends: "Event"}))
	for _, order := range [][]*grid.Plan{{service, subtype, taker}, {service, taker, subtype}} {
		inBubble(t, func(t *testing.T, s *spacetest.Space) {
			for _, plan := range order[:2] {
				_, err := grid.Deploy(t.Context(), s, plan)
				check(t, err)
			}
			if _, err := grid.Deploy(t.Context(), s, order[2]); err == nil || !strings.Contains(err.Error(), "worker d/w takes Task, as the log service does") {
				t.Errorf("deploying %s last gave %v", order[2].Name, err)
			}
		})
	}
	// A rivalry that no deploy made holds up no deploy.
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		for _, plan := range []*grid.Plan{service, taker} {
			_, err := grid.Deploy(t.Context(), s, plan)
			check(t, err)
		}
		check(t, space.Declare(t.Context(), s, space.Type{Name: "Task", Extends: "Event"}))
		_, err := grid.Deploy(t.Context(), s, service)
		check(t, err)
	})
}
