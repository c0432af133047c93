// Package api is a node's HTTP interface. It is thin: each operation calls the
// Go function that the CLI calls.
package api

import (
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tuplegrid/tuplegrid/cluster/internal/turns"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// bodyTimeout is how long a request's body may take to arrive.
const bodyTimeout = time.Minute

// A Node is what the API needs of the node that serves it.
type Node struct {
	// System is the space with every right.
	System  space.Space
	Loader  *descriptor.Loader
	Version string
	// SQL runs queries on this node.
	SQL *analytics.Engine
	// Ready reports whether the node has caught up and knows a leader.
	Ready func() bool
	// Stats describes the node's own copy of the space.
	Stats func() *space.Stats
	// RaftStats are as in replica.Replica.RaftStats.
	RaftStats func() map[string]string
	// Operations are those on the cluster's nodes.
	Operations

	// lookUps is the line of the requests that search activity or collections.
	lookUps *turns.Line
}

// New returns the API's handler.
func New(node Node) http.Handler {
	node.lookUps = turns.NewLine(lookUpTurns, "look-ups")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Ready() {
			http.Error(w, "not caught up, or no leader is known", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	api := humago.New(mux, newConfig(node.Version))
	metrics := newMetrics(node)
	api.UseMiddleware(metrics.observe, newGate(node.System).admit)
	for _, register := range []func(huma.API, Node){
		registerEntries, registerOperations, registerDead, registerWatch, registerTokens, registerQuota, metrics.register,
		registerCluster, registerDeployments, registerRules, registerGovernance, registerActivity, registerAnalytics,
	} {
		register(api, node)
	}
	return mux
}

func newConfig(version string) huma.Config {
	config := huma.DefaultConfig("Tuplegrid", version)
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.Schemas = newSchemas()
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"bearer": {Type: "http", Scheme: "bearer"},
		"basic":  {Type: "http", Scheme: "basic", Description: "The token is the password. The user name is ignored."},
	}
	config.Security = []map[string][]string{{"bearer": {}}, {"basic": {}}}
	config.Formats = maps.Clone(config.Formats)
	config.Formats["application/x-www-form-urlencoded"] = huma.DefaultJSONFormat // what curl -d calls any body
	config.Transformers = []huma.Transformer{restateProblem}
	config.OnAddOperation = []huma.AddOpFunc{func(_ *huma.OpenAPI, op *huma.Operation) {
		op.MaxBodyBytes, op.BodyReadTimeout = space.MaxCommandSize, bodyTimeout
		if op.Method != http.MethodGet {
			op.Parameters = append(op.Parameters, &huma.Param{
				Name: idempotencyHeader, In: "header", Schema: &huma.Schema{Type: huma.TypeString},
				Description: "For a day, a repeat of the request with this key changes nothing.",
			})
		}
	}}
	return config
}

// body wraps a request's or a response's body for huma.
type body[T any] struct{ Body T }

// respond answers with v, or with the problem that err stands for.
func respond[T any](v T, err error) (*body[T], error) {
	if err != nil {
		return nil, refuse(err)
	}
	return &body[T]{v}, nil
}

// respondEmpty answers 204, or with the problem that err stands for.
func respondEmpty(err error) (*struct{}, error) {
	if err != nil {
		return nil, refuse(err)
	}
	return &struct{}{}, nil
}
