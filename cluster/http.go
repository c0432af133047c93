package cluster

import (
	"net/http"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/console"
)

// handler returns all that the node serves over HTTP.
func (n *Node) handler() http.Handler {
	node := api.Node{
		System: n.system, Loader: Loader(), Version: Version(), SQL: n.sql,
		Ready: n.isReady, Stats: n.replica.Stats, RaftStats: n.replica.RaftStats, Operations: n.operations(),
	}
	mux, operations := http.NewServeMux(), api.New(node)
	for _, path := range []string{"/v1/", "/overlord-rtgov/", "/healthz", "/readyz", "/metrics", "/openapi.json", "/openapi.yaml"} {
		mux.Handle(path, operations)
	}
	mux.Handle("/", console.New(node))
	return mux
}

func (n *Node) isReady() bool {
	select {
	case <-n.caughtUp:
		return n.replica.Leader().ID != "" && !n.closing.Load()
	default:
		return false
	}
}
