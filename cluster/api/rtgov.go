package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
)

type rtgovUnitQuery struct {
	ID string `query:"id" required:"true"`
}

type rtgovEventsQuery struct {
	Type  activity.ContextType `query:"type" doc:"The type of context; Conversation by default."`
	Value string               `query:"value" doc:"Without it, the activities of every context."`
	From  int64                `query:"from" doc:"Unix milliseconds; 0 is no limit."`
	To    int64                `query:"to" doc:"Unix milliseconds; 0 is no limit."`
}

type rtgovTraceQuery struct {
	Type  activity.ContextType `query:"type" doc:"The type of context; Conversation by default."`
	Value string               `query:"value" required:"true"`
}

type rtgovOverviewQuery struct {
	Width       int    `query:"width" minimum:"0" maximum:"100000"`
	ServiceType string `query:"serviceType"`
}

// RTGov's clients send null for what they do not set.
type rtgovActivityQuery struct {
	FromTimestamp int64  `json:"fromTimestamp,omitempty" nullable:"true"`
	ToTimestamp   int64  `json:"toTimestamp,omitempty" nullable:"true"`
	Format        string `json:"format,omitempty" nullable:"true" doc:"expr, which is the default."`
	Expression    string `json:"expression,omitempty" nullable:"true"`
}

type rtgovCollectionQuery struct {
	Collection string          `json:"collection"`
	Parent     string          `json:"parent,omitempty" nullable:"true" doc:"With a predicate, what to read if there is no such collection."`
	Predicate  *rtgovPredicate `json:"predicate,omitempty"`
	Properties map[string]any  `json:"properties,omitempty" nullable:"true" doc:"Not used."`
	MaxItems   int             `json:"maxItems,omitempty" minimum:"0" nullable:"true"`
	Truncate   string          `json:"truncate,omitempty" enum:"Start,End,None" nullable:"true" doc:"Start, the default, keeps the newest items."`
	Style      string          `json:"style,omitempty" enum:"Normal,Reversed" nullable:"true"`
}

type rtgovPredicate struct {
	Type       string `json:"type,omitempty" doc:"expr, which is the default."`
	Expression string `json:"expression"`
}

// registerRTGov serves the REST paths of JBoss Runtime Governance.
func registerRTGov(api huma.API, node Node) {
	operation := func(method, path, summary string) huma.Operation {
		return huma.Operation{Method: method, Path: "/overlord-rtgov" + path, OperationID: "rtgov" + strings.ReplaceAll(path, "/", "-"), Summary: summary, Tags: []string{"RTGov"}}
	}
	store := operation(http.MethodPost, "/activity/store", "Store units of activity")
	store.SkipValidateBody = true
	huma.Register(api, store, node.rtgovStore)
	huma.Register(api, operation(http.MethodGet, "/activity/unit", "Get a unit, or an empty body"), node.rtgovUnit)
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/activity/events", "Get the activities of a context")), node.rtgovEvents)
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodPost, "/activity/query", "Query activities")), node.rtgovQuery)
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodPost, "/acm/query", "Query an active collection")), node.rtgovCollection)
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/call/trace/instance", "Get a call trace")), func(ctx context.Context, in *rtgovTraceQuery) (*body[analysis.Trace], error) {
		return respond(analysis.TraceOf(ctx, node.callerSpace(ctx), activity.Context{Type: in.Type, Value: in.Value}))
	})
	huma.Register(api, inTurn(node.lookUps, operation(http.MethodGet, "/service/dependency/overview", "Draw the service dependency graph")), func(ctx context.Context, in *rtgovOverviewQuery) (*activityDocument, error) {
		return node.drawDependencies(ctx, analysis.Scope{Service: in.ServiceType}, in.Width)
	})
}

func (n *Node) rtgovStore(ctx context.Context, in *activityUnitsRequest) (*activityDocument, error) {
	_, err := n.storeActivity(ctx, in.RawBody)
	if errors.Is(err, activity.ErrNoStore) {
		err = space.ErrUnavailable.Errorf("%v", err)
	}
	if err != nil {
		return nil, refuse(err)
	}
	return &activityDocument{"text/plain; charset=utf-8", []byte("Activities stored")}, nil
}

func (n *Node) rtgovUnit(ctx context.Context, in *rtgovUnitQuery) (*activityDocument, error) {
	document := &activityDocument{ContentType: "application/json"}
	unit, err := archive.Unit(ctx, n.callerSpace(ctx), in.ID)
	if errors.Is(err, space.ErrNotFound) {
		return document, nil
	} else if err != nil {
		return nil, refuse(err)
	}
	document.Body, err = json.Marshal(unit)
	return document, err
}

func (n *Node) rtgovEvents(ctx context.Context, in *rtgovEventsQuery) (*body[[]activity.Activity], error) {
	q := archive.Query{From: rtgovTime(in.From), To: rtgovTime(in.To)}
	if in.Value != "" {
		q.Contexts = []activity.Context{{Type: in.Type, Value: in.Value}}
	}
	return respond(archive.Find(ctx, n.callerSpace(ctx), q))
}

func (n *Node) rtgovQuery(ctx context.Context, in *body[rtgovActivityQuery]) (*body[[]activity.Activity], error) {
	if err := checkRTGovFormat(in.Body.Format); err != nil {
		return nil, refuse(err)
	}
	return respond(archive.Find(ctx, n.callerSpace(ctx), archive.Query{From: rtgovTime(in.Body.FromTimestamp), To: rtgovTime(in.Body.ToTimestamp), Where: in.Body.Expression}))
}

func (n *Node) rtgovCollection(ctx context.Context, in *body[rtgovCollectionQuery]) (*body[[]space.Fields], error) {
	spec, predicate := in.Body, cmp.Or(in.Body.Predicate, new(rtgovPredicate))
	if err := checkRTGovFormat(predicate.Type); err != nil {
		return nil, refuse(err)
	}
	q := collection.Query{Where: predicate.Expression, Max: spec.MaxItems, Oldest: spec.Truncate == "End", Reverse: spec.Style == "Reversed"}
	items, err := collection.Read(ctx, n.callerSpace(ctx), spec.Collection, q)
	if errors.Is(err, space.ErrNotFound) && spec.Parent != "" && spec.Predicate != nil {
		items, err = collection.Read(ctx, n.callerSpace(ctx), spec.Parent, q)
	}
	fields := make([]space.Fields, len(items))
	for i := range items {
		fields[i] = items[i].Fields
	}
	return respond(fields, err)
}

func checkRTGovFormat(format string) error {
	switch strings.ToLower(format) {
	case "", "expr", "expr-lang":
		return nil
	default:
		return space.ErrInvalid.Errorf("the format %.40q is not supported: write the expression in expr-lang, and call its format expr", format)
	}
}

func rtgovTime(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
