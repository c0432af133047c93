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
	testing.Benchmark(func(t *testing.B) {
		nodes := clustertest.StartMany(t, 3, cluster.Config{})
		if _, err := space.Write(t.Context(), nodes[0], Note{"replicated"}); err != nil {
			t.Fatal(err)
		}
		note, err := space.Take[Note](t.Context(), clustertest.Dial(t, nodes[2].URL()))
		fmt.Println(note.Value.Text, err)
		t.SkipNow()
	})
	// Output: replicated <nil>
}
