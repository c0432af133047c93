package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/space/tokens"
)

type tokenSecret struct {
	Name   string `json:"name"`
	Secret string `json:"secret" doc:"It is not stored, and not shown again."`
}

func registerTokens(api huma.API, node Node) {
	huma.Register(api, spaceOperation(http.MethodPost, "/v1/tokens", "create-token", "Make a token"),
		func(ctx context.Context, in *body[tokens.Spec]) (*body[tokenSecret], error) {
			secret, err := tokens.Create(ctx, node.callerSpace(ctx), in.Body)
			return respond(tokenSecret{in.Body.Name, secret}, err)
		})
	huma.Register(api, spaceOperation(http.MethodGet, "/v1/tokens", "list-tokens", "List the tokens"),
		func(ctx context.Context, _ *struct{}) (*body[[]tokens.Info], error) {
			return respond(tokens.List(ctx, node.callerSpace(ctx)))
		})
	huma.Register(api, spaceOperation(http.MethodDelete, "/v1/tokens/{name}", "revoke-token", "Remove a token, and end its connections"),
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
		}) (*struct{}, error) {
			return respondEmpty(tokens.Revoke(ctx, node.callerSpace(ctx), in.Name))
		})
}

type quotaChange struct {
	Quota int64 `json:"quota" doc:"In bytes."`
}

func registerQuota(api huma.API, node Node) {
	huma.Register(api, spaceOperation(http.MethodGet, "/v1/quota", "get-quota", "Return the bytes used, and the quota"),
		func(ctx context.Context, _ *struct{}) (*body[manage.Usage], error) {
			return respond(manage.Quota(ctx, node.callerSpace(ctx)))
		})
	huma.Register(api, spaceOperation(http.MethodPut, "/v1/quota", "set-quota", "Change the quota"),
		func(ctx context.Context, in *body[quotaChange]) (*body[manage.Usage], error) {
			if err := manage.SetQuota(ctx, node.callerSpace(ctx), in.Body.Quota); err != nil {
				return nil, refuse(err)
			}
			return respond(manage.Quota(ctx, node.callerSpace(ctx)))
		})
}
