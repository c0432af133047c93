package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

// BenchmarkPairs is `space bench pairs` in one process, for profiling.
func BenchmarkPairs(b *testing.B) {
	s := clustertest.Dial(b, clustertest.Start(b, cluster.Config{}).URL())
	write, take := must(space.NewWrite(Note{Text: strings.Repeat("x", 200)})), space.TakeOp{Search: space.Find(space.Match("Note"), 1)}
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			b.ReportAllocs()
			var running sync.WaitGroup
			for range callers {
				running.Go(func() {
					for range (b.N + callers - 1) / callers {
						must(space.Do(b.Context(), s, write))
						must(space.Do(b.Context(), s, take))
					}
				})
			}
			running.Wait()
		})
	}
}
