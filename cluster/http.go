package cluster

import (
	"net/http"

	"github.com/tuplegrid/tuplegrid/cluster/api"
)

// handler returns all that the node serves over HTTP.
func (n *Node) handler() http.Handler {
	return api.New(api.Node{
		System: n.system, Loader: Loader(), Version: Version(),
		Ready: n.isReady, Stats: n.replica.Stats, RaftStats: n.replica.RaftStats, Operations: n.operations(),
	})
}

func (n *Node) isReady() bool {
	select {
	case <-n.caughtUp:
		return n.replica.Leader().ID != "" && !n.closing.Load()
	default:
		return false
	}
}
