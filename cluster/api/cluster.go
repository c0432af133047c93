package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tuplegrid/tuplegrid/space"
)

// Operations are what an operator asks of a node.
type Operations struct {
	Members func(context.Context) ([]Member, error)
	Admit   func(Applicant) (Admission, error)
	// Metrics has the figures of the replica and of the binary protocol.
	Metrics prometheus.Collector
}

// A Role is a member's part in Raft.
type Role string

// The roles. A follower votes; a learner does not yet.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner"
)

// A Member is a node of the cluster.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Role    Role   `json:"role"`
	// Alive is whether it answers gossip.
	Alive   bool   `json:"alive"`
	Version string `json:"version"`
	ID      string `json:"id"`
}

// An Applicant is a node that asks to join.
type Applicant struct {
	Address string `json:"address"`
}

// An Admission is what a node needs to join.
type Admission struct {
	Secret  string   `json:"secret"`
	Members []string `json:"members"`
}

func registerCluster(api huma.API, node Node) {
	huma.Get(api, "/v1/cluster", func(ctx context.Context, _ *struct{}) (*body[[]Member], error) {
		return respond(node.Members(ctx))
	})
	huma.Post(api, "/v1/cluster/admissions", func(ctx context.Context, in *body[Applicant]) (*body[Admission], error) {
		if token := caller(ctx); !token.Grants.Admin {
			return respond(Admission{}, space.ErrDenied.Errorf("token %q lacks the admin grant, which joining needs", token.Name))
		}
		return respond(node.Admit(in.Body))
	})
}
