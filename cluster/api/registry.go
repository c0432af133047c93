package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
)

type artifactPath struct {
	Name string `path:"name"`
}

type artifactRequest[T any] struct {
	Name string `path:"name"`
	Body T
}

type artifactLifecyclePath struct {
	Name      string `path:"name"`
	Lifecycle string `path:"lifecycle"`
}

type artifactCreation struct {
	Name      string       `json:"name"`
	Lifecycle string       `json:"lifecycle,omitempty"`
	Fields    space.Fields `json:"fields,omitzero" required:"false"`
}

type artifactUpdate struct {
	Fields space.Fields `json:"fields" doc:"They are merged in. A null removes one."`
}

// artifactChange is registry.LifecycleChange, without what the path says.
type artifactChange struct {
	Action    string `json:"action,omitempty"`
	Vote      bool   `json:"vote,omitempty" doc:"Vote for the action, instead of taking it."`
	Check     string `json:"check,omitempty" doc:"An item to tick, in place of an action."`
	Undo      bool   `json:"undo,omitempty" doc:"Withdraw the vote, or untick the item."`
	Lifecycle string `json:"lifecycle,omitempty" doc:"Needed only where the change would fit several."`
	FromState string `json:"fromState,omitempty" doc:"Refuse unless the artifact is in this state."`
	Since     int64  `json:"since,omitempty" doc:"Refuse unless its stay has this since."`
}

type historyPruning struct {
	Before time.Time `json:"before"`
}

func registryOperation(id, method, path, summary string) huma.Operation {
	return governanceOperation("Registry", id, method, "/v1/registry"+path, summary)
}

func registerRegistry(api huma.API, node Node) {
	huma.Register(api, registryOperation("list-lifecycles", http.MethodGet, "/lifecycles", "List the deployed lifecycles"),
		func(ctx context.Context, _ *struct{}) (*body[[]registry.Lifecycle], error) {
			return respond(registry.Lifecycles(ctx, node.callerSpace(ctx)))
		})
	huma.Register(api, registryOperation("list-artifacts", http.MethodGet, "/artifacts", "List artifacts"),
		func(ctx context.Context, in *struct {
			Lifecycle string   `query:"lifecycle"`
			State     string   `query:"state"`
			Where     []string `query:"where,explode" doc:"Conditions on fields, such as team=payments."`
		}) (*body[[]registry.Artifact], error) {
			where, err := space.ParseConds(in.Where, nil)
			if err != nil {
				return nil, refuse(err)
			}
			return respond(registry.List(ctx, node.callerSpace(ctx), registry.Filter{Lifecycle: in.Lifecycle, State: in.State, Where: where}))
		})
	huma.Register(api, registryOperation("get-artifact", http.MethodGet, "/artifacts/{name}", "Show an artifact, with its actions and what blocks them"),
		func(ctx context.Context, in *artifactPath) (*body[registry.Report], error) {
			return respond(registry.Describe(ctx, node.callerSpace(ctx), in.Name, time.Now()))
		})
	huma.Register(api, registryOperation("get-artifact-history", http.MethodGet, "/artifacts/{name}/history", "Show what was done to an artifact, oldest first"),
		func(ctx context.Context, in *artifactPath) (*body[[]registry.Event], error) {
			return respond(registry.History(ctx, node.callerSpace(ctx), in.Name))
		})
	registerRegistryChanges(api, node)
}

func registerRegistryChanges(api huma.API, node Node) {
	type outcome = body[registry.Event]
	create := registryOperation("create-artifact", http.MethodPost, "/artifacts", "Make an artifact")
	create.DefaultStatus = http.StatusCreated
	huma.Register(api, create, func(ctx context.Context, in *body[artifactCreation]) (*outcome, error) {
		return respond(registry.Create(ctx, node.callerSpace(ctx), in.Body.Name, in.Body.Lifecycle, in.Body.Fields))
	})
	huma.Register(api, registryOperation("update-artifact", http.MethodPatch, "/artifacts/{name}", "Set an artifact's fields"),
		func(ctx context.Context, in *artifactRequest[artifactUpdate]) (*outcome, error) {
			return respond(registry.Update(ctx, node.callerSpace(ctx), in.Name, in.Body.Fields))
		})
	huma.Register(api, registryOperation("delete-artifact", http.MethodDelete, "/artifacts/{name}", "Remove an artifact, and keep its history"),
		func(ctx context.Context, in *artifactPath) (*outcome, error) {
			return respond(registry.Delete(ctx, node.callerSpace(ctx), in.Name))
		})
	huma.Register(api, registryOperation("attach-lifecycle", http.MethodPut, "/artifacts/{name}/lifecycles/{lifecycle}", "Put an artifact in a lifecycle's initial state"),
		func(ctx context.Context, in *artifactLifecyclePath) (*outcome, error) {
			return respond(registry.Attach(ctx, node.callerSpace(ctx), in.Name, in.Lifecycle))
		})
	huma.Register(api, registryOperation("detach-lifecycle", http.MethodDelete, "/artifacts/{name}/lifecycles/{lifecycle}", "Take an artifact out of a lifecycle"),
		func(ctx context.Context, in *artifactLifecyclePath) (*outcome, error) {
			return respond(registry.Detach(ctx, node.callerSpace(ctx), in.Name, in.Lifecycle))
		})
	huma.Register(api, registryOperation("change-lifecycle", http.MethodPost, "/artifacts/{name}/changes", "Take an action, vote for one, or tick an item"),
		func(ctx context.Context, in *artifactRequest[artifactChange]) (*outcome, error) {
			c := in.Body
			return respond(registry.Submit(ctx, node.callerSpace(ctx), registry.LifecycleChange{
				Artifact: in.Name, Action: c.Action, Vote: c.Vote, Check: c.Check, Undo: c.Undo, Lifecycle: c.Lifecycle, FromState: c.FromState, Since: c.Since,
			}))
		})
	huma.Register(api, registryOperation("prune-history", http.MethodPost, "/prune", "Drop the history before a time"),
		func(ctx context.Context, in *body[historyPruning]) (*outcome, error) {
			return respond(registry.Prune(ctx, node.callerSpace(ctx), in.Body.Before))
		})
}
