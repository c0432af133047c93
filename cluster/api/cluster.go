package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tuplegrid/tuplegrid/space"
)

// Operations are what an operator asks of a node. By is the name of the token
// that asks, which has the admin grant.
type Operations struct {
	Members func(context.Context) ([]Member, error)
	Admit   func(ctx context.Context, by string, applicant Applicant) (Admission, error)
	Remove  func(ctx context.Context, by, member string) error
	// Backup returns the function that writes a backup.
	Backup func(ctx context.Context, by string) (func(io.Writer) error, error)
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
	Alive bool `json:"alive"`
	// Lag is how many entries of the log it lacks. Only the leader reports it.
	Lag     uint64 `json:"lag"`
	Version string `json:"version"`
	ID      string `json:"id"`
}

// An Applicant is a node that asks to join.
type Applicant struct {
	Address string `json:"address" maxLength:"300"`
}

// An Admission is what a node needs to join.
type Admission struct {
	Secret  string   `json:"secret"`
	Members []string `json:"members"`
	// AdminGeneration numbers the admin token that is in force.
	AdminGeneration int64 `json:"adminGeneration"`
}

// An Act is the record of something that an administrator or a leader did.
type Act struct {
	Time time.Time `json:"time"`
	// By is a token's name, or "space" for the cluster itself.
	By      string `json:"by"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}

// EntryType implements space.Typed.
func (Act) EntryType() string { return "space.Audit" }

// Audit returns the recorded acts, oldest first.
func Audit(ctx context.Context, s space.Space) ([]Act, error) {
	items, err := space.ReadAll[Act](ctx, s)
	acts := make([]Act, len(items))
	for i, item := range items {
		acts[i] = item.Value
	}
	return acts, err
}

// administrator returns the name of the request's token, if it has the admin grant.
func administrator(ctx context.Context) (string, error) {
	token := caller(ctx)
	if !token.Grants.Admin {
		return "", space.ErrDenied.Errorf("token %q lacks the admin grant", token.Name)
	}
	return token.Name, nil
}

func registerCluster(api huma.API, node Node) {
	describe := func(id, method, path, summary string) huma.Operation {
		return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, Tags: []string{"Cluster"}}
	}
	huma.Register(api, describe("list-members", http.MethodGet, "/v1/cluster", "List the nodes"),
		func(ctx context.Context, _ *struct{}) (*body[[]Member], error) { return respond(node.Members(ctx)) })

	huma.Register(api, describe("admit-member", http.MethodPost, "/v1/cluster/admissions", "Get what a node needs to join"),
		func(ctx context.Context, in *body[Applicant]) (*body[Admission], error) {
			by, err := administrator(ctx)
			if err != nil {
				return nil, refuse(err)
			}
			return respond(node.Admit(ctx, by, in.Body))
		})

	type member struct {
		Name string `path:"name" doc:"The node's name, address or id."`
	}
	huma.Register(api, describe("remove-member", http.MethodDelete, "/v1/cluster/members/{name}", "Remove a node"),
		func(ctx context.Context, in *member) (*struct{}, error) {
			by, err := administrator(ctx)
			if err != nil {
				return nil, refuse(err)
			}
			return respondEmpty(node.Remove(ctx, by, in.Name))
		})

	huma.Register(api, describe("list-acts", http.MethodGet, "/v1/cluster/audit", "List the administrative acts"),
		func(ctx context.Context, _ *struct{}) (*body[[]Act], error) {
			return respond(Audit(ctx, node.callerSpace(ctx)))
		})

	backup := describe("get-backup", http.MethodGet, backupPath, "Download a backup")
	backup.Responses = map[string]*huma.Response{"200": {Description: "The backup.", Content: map[string]*huma.MediaType{backupMediaType: {}}}}
	huma.Register(api, backup, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) { return streamBackup(ctx, node) })
}
