package cluster_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
)

// A program can embed a node, and use it as its space.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "node"))
	defer os.RemoveAll(dir)

	node := must(cluster.Start(ctx, cluster.Config{Dir: dir}))
	must(space.Write(ctx, node, Note{Text: "still here"}))
	fmt.Println(node.Close())

	node = must(cluster.Start(ctx, cluster.Config{Dir: dir}))
	defer node.Close()
	fmt.Println(must(space.Take[Note](ctx, node)).Value.Text)
	// Output:
	// <nil>
	// still here
}
