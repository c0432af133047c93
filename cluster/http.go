package cluster

import (
	"net/http"

	"github.com/tuplegrid/tuplegrid/cluster/api"
)

// handler returns all that the node serves over HTTP.
func (n *Node) handler() http.Handler {
	return api.New(api.Node{
		System: n.system, Connect: n.connect, Loader: Loader(), Version: Version(),
		Ready: n.isReady, Members: n.Members, Admit: n.admit,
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
