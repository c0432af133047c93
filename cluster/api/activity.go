package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
)

type activityUnitsRequest struct {
	RawBody []byte `contentType:"application/json" doc:"RTGov's activity units: an array of them, or one after another."`
}

type activityReceipt struct {
	Units []string `json:"units" doc:"The ids of the units, in order."`
}

type activityQuery struct {
	Context     string               `query:"context" doc:"The value of a context."`
	ContextType activity.ContextType `query:"contextType" enum:"Conversation,Endpoint,Message,Link" default:"Conversation"`
	Type        string               `query:"type" doc:"A type of activity, with its subtypes."`
	From        time.Time            `query:"from"`
	To          time.Time            `query:"to"`
	Where       string               `query:"where" doc:"An expr-lang condition."`
	Max         int                  `query:"max" doc:"Return only this many of the newest."`
}

type activityTraceQuery struct {
	Context     string               `query:"context" required:"true" doc:"The value of a context."`
	ContextType activity.ContextType `query:"contextType" enum:"Conversation,Endpoint,Message,Link" default:"Conversation"`
}

type activityGraphQuery struct {
	Service string    `query:"service" doc:"Keep only this service and its neighbours."`
	From    time.Time `query:"from"`
	To      time.Time `query:"to"`
}

func (q *activityGraphQuery) scope() analysis.Scope {
	return analysis.Scope{Service: q.Service, From: q.From, To: q.To}
}

// An activityDocument is a response that is not JSON.
type activityDocument struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func registerActivity(api huma.API, node Node) {
	operation := func(method, path, id, summary string) huma.Operation {
		return huma.Operation{Method: method, Path: "/v1/activity" + path, OperationID: id, Summary: summary, Tags: []string{"Activity"}}
	}
	store := operation(http.MethodPost, "/units", "store-activity", "Store units of activity: all, or none")
	store.SkipValidateBody = true
	huma.Register(api, store, func(ctx context.Context, in *activityUnitsRequest) (*body[activityReceipt], error) {
		return respond(node.storeActivity(ctx, in.RawBody))
	})
	huma.Register(api, operation(http.MethodGet, "/units/{id}", "get-activity-unit", "Get a unit"), func(ctx context.Context, in *struct {
		ID string `path:"id"`
	},
	) (*body[activity.Unit], error) {
		return respond(archive.Unit(ctx, node.callerSpace(ctx), in.ID))
	})
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "", "find-activity", "Look activities up, oldest first")), func(ctx context.Context, in *activityQuery) (*body[[]activity.Activity], error) {
		q := archive.Query{Type: in.Type, From: in.From, To: in.To, Where: in.Where, Max: in.Max}
		if in.Context != "" {
			q.Contexts = []activity.Context{{Type: in.ContextType, Value: in.Context}}
		}
		return respond(archive.Find(ctx, node.callerSpace(ctx), q))
	})
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/trace", "trace-activity", "Get the call trace of a context")), func(ctx context.Context, in *activityTraceQuery) (*body[analysis.Trace], error) {
		return respond(analysis.TraceOf(ctx, node.callerSpace(ctx), activity.Context{Type: in.ContextType, Value: in.Context}))
	})
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/dependencies", "get-dependencies", "Get the service dependency graph")), func(ctx context.Context, in *activityGraphQuery) (*body[analysis.Graph], error) {
		return respond(analysis.GraphOf(ctx, node.callerSpace(ctx), in.scope()))
	})
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/dependencies.svg", "draw-dependencies", "Draw the service dependency graph")), func(ctx context.Context, in *activityGraphQuery) (*activityDocument, error) {
		return node.drawDependencies(ctx, in.scope(), 0)
	})
	huma.Register(api, operation(http.MethodGet, "/status", "get-activity-status", "Describe the activity store"), func(ctx context.Context, _ *struct{}) (*body[archive.Status], error) {
		return respond(archive.StatusOf(ctx, node.callerSpace(ctx)))
	})
	huma.Register(api, operation(http.MethodGet, "/descriptor", "get-activity-descriptor", "Get the descriptor for response times and SLA situations"), func(context.Context, *struct{}) (*activityDocument, error) {
		return &activityDocument{"application/yaml", []byte(analysis.Descriptor)}, nil
	})
	registerRTGov(api, node)
}

func (n *Node) storeActivity(ctx context.Context, data []byte) (activityReceipt, error) {
	units, err := activity.ReadUnits(bytes.NewReader(data))
	if err != nil {
		return activityReceipt{}, err
	}
	// A repeat with an Idempotency-Key must give its units the same ids.
	v := visitOf(ctx)
	for i := range units {
		if units[i].ID == "" && v.once.key != "" {
			units[i].ID = uuid.NewSHA1(uuid.Nil, fmt.Append(nil, v.digest, v.once.key, " ", i)).String()
		}
	}
	err = activity.Store(ctx, n.callerSpace(ctx), units)
	receipt := activityReceipt{make([]string, len(units))}
	for i := range units {
		receipt.Units[i] = units[i].ID
	}
	return receipt, err
}

func (n *Node) drawDependencies(ctx context.Context, scope analysis.Scope, width int) (*activityDocument, error) {
	graph, err := analysis.GraphOf(ctx, n.callerSpace(ctx), scope)
	if err != nil {
		return nil, refuse(err)
	}
	var svg bytes.Buffer
	err = graph.WriteSVG(&svg, width)
	return &activityDocument{"image/svg+xml", svg.Bytes()}, err
}
