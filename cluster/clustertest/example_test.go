package clustertest_test

import (
	"fmt"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

// A test passes its own t. The example borrows a benchmark's.
func ExampleStartMany() {
	type Note struct{ Text string }
	testing.Benchmark(func(b *testing.B) {
		nodes := clustertest.StartMany(b, 3, cluster.Config{})
		if _, err := space.Write(b.Context(), nodes[0], Note{"replicated"}); err != nil {
			b.Fatal(err)
		}
		note, err := space.Take[Note](b.Context(), clustertest.Dial(b, nodes[2].URL()))
		fmt.Println(note.Value.Text, err)
		b.SkipNow()
	})
	// Output: replicated <nil>
}
