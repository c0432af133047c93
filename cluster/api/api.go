// Package api is a node's HTTP interface. It is thin: each operation calls the
// Go function that the CLI calls.
package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// A Node is what the API needs of the node that serves it.
type Node struct {
	// System is the space with every right.
	System  space.Space
	Loader  *descriptor.Loader
	Version string
	// Ready reports whether the node has caught up and knows a leader.
	Ready func() bool
	// Stats describes the node's own copy of the space.
	Stats func() *space.Stats
	// RaftStats are as in replica.Replica.RaftStats.
	RaftStats func() map[string]string
	// Operations are those on the cluster's nodes.
	Operations
}

// New returns the API's handler.
func New(node Node) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Ready() {
			http.Error(w, "not caught up, or no leader is known", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	config := huma.DefaultConfig("Tuplegrid", node.Version)
	config.DocsPath, config.CreateHooks = "", nil
	api := humago.New(mux, config)
	api.UseMiddleware(func(ctx huma.Context, next func(huma.Context)) {
		r, _ := humago.Unwrap(ctx)
		token, err := node.authenticate(r)
		if err != nil {
			_ = huma.WriteErr(api, ctx, statusOf(err), err.Error()) // the caller has gone
			return
		}
		next(huma.WithValue(ctx, callerKey{}, token))
	})
	for _, register := range []func(huma.API, Node){
		registerCluster, registerDeployments, registerRules, registerGovernance, registerActivity, registerAnalytics,
	} {
		register(api, node)
	}
	return mux
}

type callerKey struct{}

// caller returns the token of the request that ctx belongs to.
func caller(ctx context.Context) space.Token {
	token, _ := ctx.Value(callerKey{}).(space.Token)
	return token
}

// callerSpace returns the space with the rights of the request's token.
func (n *Node) callerSpace(ctx context.Context) space.Space {
	return space.As(n.System, caller(ctx).Name)
}

func (n *Node) authenticate(r *http.Request) (space.Token, error) {
	secret, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		_, secret, _ = r.BasicAuth()
	}
	if secret == "" {
		return space.Token{}, space.ErrUnauthenticated.Errorf("send a token, as a Bearer token or a Basic password")
	}
	token, err := space.Read[space.Token](r.Context(), n.System, space.Eq("digest", space.Digest(secret)))
	if errors.Is(err, space.ErrNotFound) {
		err = store.ErrUnknownToken()
	}
	return token.Value, err
}

var statuses = map[space.Code]int{
	space.ErrInvalid: http.StatusBadRequest, space.ErrTooLarge: http.StatusRequestEntityTooLarge, space.ErrNotFound: http.StatusNotFound,
	space.ErrExists: http.StatusConflict, space.ErrConflict: http.StatusConflict, space.ErrClaimLost: http.StatusGone,
	space.ErrTxnEnded: http.StatusGone, space.ErrGap: http.StatusGone, space.ErrFull: http.StatusInsufficientStorage,
	space.ErrUnauthenticated: http.StatusUnauthorized, space.ErrDenied: http.StatusForbidden, space.ErrUnavailable: http.StatusServiceUnavailable,
}

func statusOf(err error) int { return statuses[space.AsError(err).Code] }

// body wraps a request's or a response's body for huma.
type body[T any] struct{ Body T }

func respond[T any](v T, err error) (*body[T], error) {
	if err != nil {
		return nil, huma.NewError(statusOf(err), err.Error())
	}
	return &body[T]{v}, nil
}
