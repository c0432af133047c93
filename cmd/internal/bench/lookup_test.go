package bench_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func TestLookupMeasuresEachCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := spacetest.New()
		target := bench.NewSpace(space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			time.Sleep(time.Millisecond)
			return s.Do(ctx, cmd)
		}))
		results, err := target.Lookup(t.Context(), bench.DefaultLoad(3000, time.Second), 20)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range [][2]int{{1000, 0}, {3000, 0}, {3000, 20}} {
			if r := results[i]; r.N != want[0] || r.Blocked != want[1] || r.P50 != 1 || r.Ratio != 1 {
				t.Errorf("case %d is %+v", i, r)
			}
		}
		if n, err := target.Count(t.Context()); n != 3000 || err != nil {
			t.Errorf("%d entries are left, %v", n, err)
		}
	})
}
