//go:build unix

package cluster_test

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

func programPlan(script string) *grid.Plan {
	action := worker.Action{Exec: []string{"sh", "-c", script}}
	return &grid.Plan{Name: "d", Workers: []worker.Spec{{Name: "w", Take: space.Match("Note"), Write: "Report", Action: action}}}
}

func TestAnUnconfinedNodeRunsOnlyAnAdminsPrograms(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t, cluster.Config{Unconfined: true})
	deployer := space.Token{Name: "ci", Digest: space.Digest("ci"), Grants: space.Grants{Deploy: true, Take: []string{"*"}, Write: []string{"*"}}}
	must(space.Do(t.Context(), space.OnPlatform(node), must(space.Put(deployer.Name, deployer))))
	if w := gridtest.Deploy(t, space.As(node, deployer.Name), programPlan("true"))[0]; w.Running != 0 || !strings.Contains(w.Problem, "only an admin's run") {
		t.Errorf("a deployer's program has the status %+v", w)
	}
	if w := gridtest.Deploy(t, node, programPlan("true"))[0]; w.Running != 1 {
		t.Errorf("an admin's program has the status %+v", w)
	}
}
