package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const analyticsPath = "/v1/analytics"

type sqlQuery struct {
	SQL     string `json:"sql"`
	Timeout string `json:"timeout,omitempty" example:"30s"`
	Memory  string `json:"memory,omitempty" example:"512MiB"`
}

func sqlQueryOf(q analytics.Query) sqlQuery {
	timeout, memory := q.Texts()
	return sqlQuery{q.SQL, timeout, memory}
}

func (q *sqlQuery) parse() (analytics.Query, error) {
	limits, err := analytics.ParseLimits(q.Timeout, q.Memory)
	return analytics.Query{SQL: q.SQL, Limits: limits}, err
}

type sqlScript struct {
	SQL     string `json:"sql"`
	Cron    string `json:"cron,omitempty" example:"0 0 1 * * ?"`
	Zone    string `json:"zone,omitempty" example:"Europe/Paris"`
	Write   string `json:"write,omitempty" doc:"The type of the entries that the last statement's rows become."`
	Timeout string `json:"timeout,omitempty" example:"10m"`
	Memory  string `json:"memory,omitempty" example:"512MiB"`
}

type sqlScriptName struct {
	Name string `path:"name"`
}

func analyticsOperation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: analyticsPath + path, OperationID: id, Summary: summary, Tags: []string{"Analytics"}}
}

func registerAnalytics(api huma.API, node Node) {
	registerSQLQueries(api, node)
	registerSQLScripts(api, node)
	huma.Register(api, analyticsOperation(http.MethodGet, "/schedule", "list-schedule-times", "List the next times of a cron expression"),
		func(_ context.Context, in *struct {
			Cron  string    `query:"cron" required:"true"`
			Zone  string    `query:"zone"`
			From  time.Time `query:"from" doc:"The default is now."`
			Count int       `query:"count" default:"5" minimum:"1" maximum:"1000"`
		}) (*body[[]time.Time], error) {
			times, err := schedule.Parse(in.Cron, in.Zone)
			if err != nil {
				return nil, refuse(err)
			} else if in.From.IsZero() {
				in.From = time.Now()
			}
			return respond(times.Upcoming(in.From, in.Count), nil)
		})
}

func registerSQLQueries(api huma.API, node Node) {
	huma.Register(api, analyticsOperation(http.MethodGet, "/tables", "list-sql-tables", "List the tables that the caller may read"),
		func(ctx context.Context, _ *struct{}) (*body[[]analytics.Table], error) {
			return respond(analytics.Tables(ctx, node.System, caller(ctx).Ref()))
		})
	huma.Register(api, analyticsOperation(http.MethodPost, "/query", "query-sql", "Run SQL over entries and stored activity"),
		func(ctx context.Context, in *body[sqlQuery]) (*body[analytics.Result], error) {
			q, err := in.Body.parse()
			if err != nil {
				return nil, refuse(err)
			}
			return respond(node.SQL.Query(ctx, node.System, caller(ctx).Ref(), q))
		})
	export := analyticsOperation(http.MethodPost, "/export", "export-sql", "Run SQL, and return the result as a file")
	export.Responses = map[string]*huma.Response{"200": {Description: "The result.", Content: map[string]*huma.MediaType{
		analytics.CSV.MediaType(): {}, analytics.Parquet.MediaType(): {}, analytics.JSONLines.MediaType(): {},
	}}}
	huma.Register(api, export, func(ctx context.Context, in *struct {
		Format analytics.Format `query:"format" enum:"csv,parquet,jsonl" default:"csv"`
		Body   sqlQuery
	}) (*huma.StreamResponse, error) {
		q, err := in.Body.parse()
		if err != nil {
			return nil, refuse(err)
		}
		return &huma.StreamResponse{Body: func(hc huma.Context) {
			_, w := humago.Unwrap(hc)
			w.Header().Set("Content-Type", in.Format.MediaType())
			out := &exportWriter{w: w}
			if err := node.SQL.Export(ctx, node.System, caller(ctx).Ref(), q, in.Format, out); err != nil && !out.started {
				WriteProblem(w, err)
			} else if err != nil {
				panic(http.ErrAbortHandler) // so that half a file is not taken for the whole
			}
		}}, nil
	})
}

type exportWriter struct {
	w       io.Writer
	started bool
}

func (e *exportWriter) Write(p []byte) (int, error) {
	e.started = true
	return e.w.Write(p)
}

func registerSQLScripts(api huma.API, node Node) {
	huma.Register(api, analyticsOperation(http.MethodGet, "/scripts", "list-scripts", "List the scripts"),
		func(ctx context.Context, _ *struct{}) (*body[[]analytics.Info], error) {
			return respond(analytics.List(ctx, node.callerSpace(ctx)))
		})
	huma.Register(api, analyticsOperation(http.MethodGet, "/scripts/{name}", "show-script", "Show a script, with its history"),
		func(ctx context.Context, in *sqlScriptName) (*body[analytics.Info], error) {
			return respond(analytics.Show(ctx, node.callerSpace(ctx), in.Name))
		})
	huma.Register(api, analyticsOperation(http.MethodPut, "/scripts/{name}", "save-script", "Check a script, and deploy it"),
		func(ctx context.Context, in *struct {
			Name string `path:"name"`
			Body sqlScript
		}) (*body[[]grid.Change], error) {
			limits, err := analytics.ParseLimits(in.Body.Timeout, in.Body.Memory)
			if err != nil {
				return nil, refuse(err)
			}
			script := analytics.Script{Name: in.Name, SQL: in.Body.SQL, Cron: in.Body.Cron, Zone: in.Body.Zone, Write: in.Body.Write, Limits: limits}
			changes, err := analytics.Save(ctx, node.callerSpace(ctx), script)
			return respond(append([]grid.Change{}, changes...), err)
		})
	huma.Register(api, analyticsOperation(http.MethodDelete, "/scripts/{name}", "delete-script", "Remove a script, with its result tables"),
		func(ctx context.Context, in *sqlScriptName) (*struct{}, error) {
			_, err := analytics.Delete(ctx, node.callerSpace(ctx), in.Name)
			return respondEmpty(err)
		})
	huma.Register(api, analyticsOperation(http.MethodPost, "/scripts/{name}/runs", "run-script", "Run a script now, and wait for the end"),
		func(ctx context.Context, in *sqlScriptName) (*body[analytics.Run], error) {
			return respond(analytics.RunNow(ctx, node.callerSpace(ctx), in.Name))
		})
}

// Query has a node run analytics.Engine.Query with the rights of the URL's token.
func Query(ctx context.Context, url client.URL, q analytics.Query) (result analytics.Result, err error) {
	err = Call(ctx, url, http.MethodPost, analyticsPath+"/query", sqlQueryOf(q), &result)
	return result, err
}

// Export has a node run analytics.Engine.Export with the rights of the URL's token.
func Export(ctx context.Context, url client.URL, q analytics.Query, format analytics.Format, w io.Writer) error {
	payload, err := json.Marshal(sqlQueryOf(q))
	if err = cmp.Or(err, format.Check()); err != nil {
		return err
	}
	response, err := send(ctx, url, http.MethodPost, analyticsPath+"/export?format="+string(format), payload)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, response.Body)
	return cmp.Or(err, response.Body.Close())
}
