package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
)

func registerGovernance(api huma.API, node Node) {
	registerRegistry(api, node)
	registerCollections(api, node)
	registerPolicies(api, node)
	huma.Register(api, governanceOperation("Networks", "list-networks", http.MethodGet, "/v1/networks", "List the networks, with each version of their nodes"),
		func(ctx context.Context, _ *struct{}) (*body[[]network.Network], error) {
			return respond(network.List(ctx, node.callerSpace(ctx)))
		})
}

func governanceOperation(tag, id, method, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary, Tags: []string{tag}}
}

// collectionWatchLease is how long a watch outlasts a node that dies with it.
const collectionWatchLease = time.Minute

func registerCollections(api huma.API, node Node) {
	get := func(id, path, summary string) huma.Operation {
		return governanceOperation("Collections", id, http.MethodGet, "/v1/collections"+path, summary)
	}
	huma.Register(api, inTurn(node.lookUps, get("list-collections", "", "List the collections that the token may read")),
		func(ctx context.Context, _ *struct{}) (*body[[]collection.Summary], error) {
			return respond(collection.List(ctx, node.callerSpace(ctx)))
		})
	huma.Register(api, inTurn(node.lookUps, get("read-collection", "/{name}", "Read a collection's items, oldest first")),
		func(ctx context.Context, in *struct {
			Name    string `path:"name"`
			Where   string `query:"where" doc:"An expression that items must satisfy."`
			Max     int    `query:"max" minimum:"0" doc:"Only the newest so many."`
			Oldest  bool   `query:"oldest" doc:"With max, the oldest instead."`
			Reverse bool   `query:"reverse" doc:"The newest first."`
		}) (*body[[]collection.Item], error) {
			return respond(collection.Read(ctx, node.callerSpace(ctx), in.Name, collection.Query{Where: in.Where, Max: in.Max, Oldest: in.Oldest, Reverse: in.Reverse}))
		})
	huma.Register(api, get("get-collection-item", "/{name}/item", "Read the item of a map that has a key"),
		func(ctx context.Context, in *struct {
			Name string   `path:"name"`
			Key  []string `query:"key,explode" required:"true" doc:"Once for each part of the key."`
		}) (*body[collection.Item], error) {
			key := make([]space.Value, len(in.Key))
			for i, part := range in.Key {
				key[i] = space.String(part)
			}
			return respond(collection.Get(ctx, node.callerSpace(ctx), in.Name, key...))
		})
	huma.Register(api, governanceOperation("Collections", "remove-collection-item", http.MethodDelete, "/v1/collections/{name}/items/{id}", "Remove an item"),
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
			ID   string `path:"id"`
		}) (*struct{}, error) {
			id, err := space.ParseID(in.ID)
			if err == nil {
				err = collection.Remove(ctx, node.callerSpace(ctx), in.Name, id)
			}
			return respondEmpty(err)
		})
	watch := get("watch-collection", "/{name}/changes", "Watch a collection")
	watch.Responses = eventStreamResponses("An event for each change: the item, with change set to inserted, updated or removed.")
	huma.Register(api, watch, func(ctx context.Context, in *struct {
		Name     string `path:"name"`
		Where    string `query:"where" doc:"An expression that items must satisfy."`
		Existing bool   `query:"existing" doc:"Begin with the items that are there."`
	}) (*huma.StreamResponse, error) {
		watcher, err := collection.Watch(ctx, node.callerSpace(ctx), in.Name, collection.WatchOptions{Where: in.Where, Existing: in.Existing, Lease: collectionWatchLease})
		if err != nil {
			return nil, refuse(err)
		}
		return streamEvents(func(ctx context.Context, send func(...serverEvent) error) error {
			return streamCollection(ctx, watcher, send)
		}), nil
	})
}

func streamCollection(ctx context.Context, watcher *collection.Watcher, send func(...serverEvent) error) error {
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = watcher.Close(closing) // if this fails, the lease ends it
	}()
	for {
		changes, err := watcher.Next(ctx, space.Forever)
		events := make([]serverEvent, len(changes))
		for i, change := range changes {
			events[i].Data = change
		}
		if err := send(events...); err != nil {
			return err
		}
		if err != nil {
			return err
		}
	}
}

type policyQuestion struct {
	Type   string       `json:"type"`
	Fields space.Fields `json:"fields,omitzero" required:"false"`
}

type policyAnswer struct {
	Status int
	Body   policy.Decision
}

func registerPolicies(api huma.API, node Node) {
	huma.Register(api, governanceOperation("Policies", "list-policies", http.MethodGet, "/v1/policies", "List the policies, in the order in which they run"),
		func(ctx context.Context, _ *struct{}) (*body[[]policy.Policy], error) {
			return respond(policy.List(ctx, node.callerSpace(ctx)))
		})
	check := governanceOperation("Policies", "check-policies", http.MethodPost, "/v1/policies/check", "Decide on an entry, without writing it")
	check.Description = "The body is the decision. The status is 200 only if that allows: a denial is 403, or 429 if it is by a limit."
	huma.Register(api, check, func(ctx context.Context, in *body[policyQuestion]) (*policyAnswer, error) {
		switch decision := policy.Check(ctx, node.callerSpace(ctx), in.Body.Type, in.Body.Fields); {
		case decision.Allowed:
			return &policyAnswer{http.StatusOK, decision}, nil
		case decision.Limited:
			return &policyAnswer{http.StatusTooManyRequests, decision}, nil
		default:
			return &policyAnswer{http.StatusForbidden, decision}, nil
		}
	})
}
