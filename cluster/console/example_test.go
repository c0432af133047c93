package console_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A program that embeds a node can give its operator a way in.
func ExampleLink() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "node")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	node, err := cluster.Start(ctx, cluster.Config{Dir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer node.Close()

	url, _ := client.ParseURL(node.URL())
	link, err := console.Link(ctx, url)
	fmt.Println(strings.HasPrefix(link, "http://"+node.Address()+"/signin?pass="), err)
	// Output: true <nil>
}
