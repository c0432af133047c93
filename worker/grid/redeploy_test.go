package grid_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

func TestDeployingRightAfterUndeployingStartsAnew(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var starts atomic.Int32
		coordinator := grid.Coordinator{Services: map[string]grid.ServiceFunc{"idle": func(ctx context.Context, _ grid.ServiceEnv) error {
			starts.Add(1)
			<-ctx.Done()
			return nil
		}}}
		var running sync.WaitGroup
		running.Go(func() { _ = coordinator.Run(t.Context(), lagging(s)) })
		t.Cleanup(running.Wait)
		plan := &grid.Plan{Name: "d", Services: []grid.Service{{Kind: "idle", Name: "w"}}}
		gridtest.Deploy(t, s, plan)
		gridtest.Deploy(t, s, plan) // which changes nothing
		_, err := grid.Undeploy(t.Context(), s, "d")
		check(t, err)
		if gridtest.Deploy(t, s, plan); starts.Load() != 2 {
			t.Errorf("the service was started %d times, want 2", starts.Load())
		}
	})
}
