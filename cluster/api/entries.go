package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/feed"
	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/workflow/follow"
)

// A TemplateQuery is a template in a URL.
type TemplateQuery struct {
	Type  string   `query:"type" doc:"Also matches its subtypes. If absent, any type."`
	Where []string `query:"where,explode" doc:"A condition as in the CLI, such as total>100. It may be repeated."`
}

func registerEntries(api huma.API, node Node) {
	huma.Register(api, spaceOperation(http.MethodGet, "/v1/entries", "list-entries", "Return a page of entries"),
		func(ctx context.Context, in *struct {
			TemplateQuery
			Status string   `query:"status" doc:"As in a read."`
			After  string   `query:"after" doc:"The next of the page before."`
			Max    int      `query:"max" minimum:"1" default:"100"`
			Wait   duration `query:"wait" doc:"How long to wait for a match."`
		}) (*body[opResult], error) {
			read := opRead{After: in.After, Status: in.Status}
			read.Type, read.Where, read.Max = in.Type, in.Where, in.Max
			return onlyResult(applyOps(ctx, node.callerSpace(ctx), in.Wait.Duration, "", read))
		})

	huma.Register(api, spaceOperation(http.MethodGet, "/v1/entries/{id}", "describe", "Return one entry, with its trail"),
		func(ctx context.Context, in *struct {
			ID string `path:"id"`
		}) (*body[space.Entry], error) {
			id, err := space.ParseID(in.ID)
			if err != nil {
				return nil, refuse(err)
			}
			return respond(manage.Describe(ctx, node.callerSpace(ctx), id))
		})

	huma.Register(api, spaceOperation(http.MethodPost, "/v1/run", "run", "Write an entry, and return it as its workflow ends it"),
		func(ctx context.Context, in *struct {
			Wait duration `query:"wait" required:"true"`
			Body opWrite
		}) (*body[space.Entry], error) {
			run := follow.Run{Wait: in.Wait.Duration}
			var err error
			if run.Write, err = in.Body.write(); err != nil {
				return nil, refuse(err)
			} else if run.Steps, err = node.stepsOf(ctx, run.Write.Type); err != nil {
				return nil, refuse(err)
			}
			if v := visitOf(ctx); v.once.key != "" {
				run.Name = space.Digest(v.digest + v.once.key)[:32]
			}
			return respond(run.Do(ctx, node.callerSpace(ctx)))
		})

	huma.Register(api, spaceOperation(http.MethodGet, "/v1/steps", "list-steps", "Return what the workflow steps of a type take"),
		func(ctx context.Context, in *struct {
			Type string `query:"type" required:"true"`
		}) (*body[stepList], error) {
			steps, err := node.stepsOf(ctx, in.Type)
			return respond(stepList{steps}, err)
		})
}

type stepList struct {
	Steps []space.Template `json:"steps"`
}

// stepsOf tells whoever may read a type what its steps take. The rest of a
// deployment takes more rights to read.
func (n *Node) stepsOf(ctx context.Context, typeName string) ([]space.Template, error) {
	if _, err := space.Do(ctx, n.callerSpace(ctx), space.CountOp{Templates: []space.Template{{Type: typeName}}}); err != nil {
		return nil, err
	}
	return follow.Steps(ctx, n.System, typeName)
}

// StepsOf asks a node for follow.Steps, which it answers to any token that may
// read the type.
func StepsOf(ctx context.Context, node client.URL, typeName string) ([]space.Template, error) {
	var list stepList
	err := Call(ctx, node, http.MethodGet, "/v1/steps?type="+url.QueryEscape(typeName), nil, &list)
	return list.Steps, err
}

func registerDead(api huma.API, node Node) {
	huma.Register(api, spaceOperation(http.MethodGet, "/v1/dead", "list-dead", "Return a page of dead entries, with their trails"),
		func(ctx context.Context, in *struct {
			TemplateQuery
			After string `query:"after" doc:"The next of the page before."`
		}) (*body[opResult], error) {
			return onlyResult(applyOps(ctx, node.callerSpace(ctx), 0, "", opReadDead{in.TemplateQuery, in.After}))
		})
	post := func(name, summary string, act func(context.Context, space.Space, space.Template) (int64, error)) {
		huma.Register(api, spaceOperation(http.MethodPost, "/v1/dead/"+name, name+"-dead", summary),
			func(ctx context.Context, in *body[Template]) (*body[opResult], error) {
				s := node.callerSpace(ctx)
				t, err := in.Body.parse(ctx, s)
				if err != nil {
					return nil, refuse(err)
				}
				n, err := act(ctx, s, t)
				return respond(opResult{Count: &n}, err)
			})
	}
	post("retry", "Give dead entries their attempts again", manage.RetryDead)
	post("drop", "Remove dead entries", manage.DropDead)
}

type opReadDead struct {
	TemplateQuery
	after string
}

func (r opReadDead) op(ctx context.Context, s space.Space) (space.Op, error) {
	t, err := manage.ParseTemplate(ctx, s, r.Type, r.Where)
	if err != nil {
		return nil, err
	}
	read, err := manage.DeadSearch(ctx, s, t)
	if err == nil {
		read.After, err = parseNumber[space.Position]("a position", r.after)
	}
	return read, err
}

func registerWatch(api huma.API, node Node) {
	operation := spaceOperation(http.MethodGet, "/v1/watch", "watch", "Stream changes as server-sent events")
	operation.Responses = eventStreamResponses(`An event "open", then an entry for each change. An event's id is its cursor.`)
	huma.Register(api, operation, func(ctx context.Context, in *struct {
		TemplateQuery
		On       string   `query:"on" doc:"arrivals (the default), removals, any, or some of written, entered, updated, left, taken, expired, cancelled, died, returned and unlocked."`
		Existing bool     `query:"existing" doc:"Begin with the entries that already match."`
		Keep     duration `query:"keep" doc:"How long the watch can be resumed after a break. The default is 5m."`
		Resume   string   `query:"resume" doc:"The cursor to go on after."`
		LastID   string   `header:"Last-Event-ID" doc:"Replaces resume."`
	}) (_ *huma.StreamResponse, err error) {
		s, options := node.callerSpace(ctx), feed.Options{Existing: in.Existing, Keep: in.Keep.Duration, Resume: cmp.Or(in.LastID, in.Resume)}
		if options.Template, err = manage.ParseTemplate(ctx, s, in.Type, in.Where); err != nil {
			return nil, refuse(err)
		} else if options.On, err = manage.ParseChanges(in.On); err != nil {
			return nil, refuse(err)
		}
		f, err := feed.Open(ctx, s, options)
		if err != nil {
			return nil, refuse(err)
		}
		return streamEvents(func(ctx context.Context, send func(...serverEvent) error) error { return relayFeed(ctx, f, send) }), nil
	})
}

func relayFeed(ctx context.Context, f *feed.Feed, send func(...serverEvent) error) error {
	// The first event gives a cursor even to a reader that is cut off before any change.
	events := []serverEvent{{ID: f.Cursor(), Name: "open", Data: struct{}{}}}
	for {
		if err := send(events...); err != nil {
			return err
		}
		changes, err := f.Next(ctx)
		if err != nil {
			return err
		}
		events = events[:0]
		for _, change := range changes {
			events = append(events, serverEvent{ID: change.Cursor, Data: change})
		}
	}
}
