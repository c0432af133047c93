package api_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func ExampleCall() {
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
	var members []api.Member
	err = api.Call(ctx, url, http.MethodGet, "/v1/cluster", nil, &members)
	fmt.Println(len(members), members[0].Role, err)
	// Output: 1 leader <nil>
}
