package gridtest_test

import (
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

type Done struct{ N int }

func Example() {
	var t *testing.T // a test's own
	doubling(t)
}

func doubling(t *testing.T) {
	s := spacetest.NewLive(t)
	gridtest.Start(t, s, grid.Host{})
	gridtest.Deploy(t, s, &grid.Plan{Name: "sums", Workers: []worker.Spec{{
		Name: "double", Take: space.Match("Task"), Write: "Done",
		Action: worker.Action{Set: []worker.Assignment{{Field: "n", Expr: "2 * n"}}},
	}}})
	if _, err := space.Do(t.Context(), s, space.WriteOp{Type: "Task", Fields: space.NewFields(space.F("n", 21))}); err != nil {
		t.Fatal(err)
	}
	if done, err := space.Take[Done](t.Context(), s, space.Wait(space.Forever)); err != nil || done.Value.N != 42 {
		t.Errorf("got %v, %v", done.Value, err)
	}
}
