// Package console is the web console that every node serves.
//
// Pages are drawn on the server, by the Go functions that the CLI calls and with
// the rights of the token that signed in. Nothing is loaded from elsewhere.
package console

import (
	"cmp"
	"context"
	"embed"
	"net/http"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/internal/turns"
	"github.com/tuplegrid/tuplegrid/space"
)

//go:embed static templates
var files embed.FS

// policy allows only the console's own script and styles.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// lookUpTurns is how many pages that search activity or collections are drawn at a time.
const lookUpTurns = 2

type console struct {
	api.Node
	meters  meters
	lookUps *turns.Line
}

// New returns the console's handler.
func New(node api.Node) http.Handler {
	c := &console{Node: node, lookUps: turns.NewLine(lookUpTurns, "pages of activity")}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("POST "+linksPath, c.issueLink)
	mux.HandleFunc("GET /signin", c.signIn)
	for pattern, handle := range map[string]func(*visit) error{
		"/":                            func(*visit) error { return space.ErrNotFound.Errorf("There is no such page.") },
		"GET /{$}":                     c.overview,
		"POST /signout":                c.signOut,
		"GET /entries":                 browseEntries,
		"POST /entries":                writeEntry,
		"GET /entries/{id}":            showEntry,
		"POST /entries/{id}/cancel":    cancelEntry,
		"POST /entries/{id}/retry":     retryEntry,
		"GET /dead":                    browseDead,
		"POST /dead/retry":             retryDead,
		"GET /deployments":             listDeployments,
		"POST /deployments":            c.deploy,
		"GET /deployments/{name}":      c.showDeployment,
		"POST /deployments/{name}":     steerDeployment,
		"GET /deployments/{name}/logs": showLogs,
		"GET /registry":                listArtifacts,
		"GET /registry/artifact":       showArtifact,
		"POST /registry":               changeArtifact,
		"GET /activity":                c.inTurn(showActivity),
		"GET /activity/services":       c.inTurn(showServices),
		"GET /activity/rules":          c.inTurn(showRules),
		"GET /activity/collection":     c.inTurn(showCollection),
		"POST /activity/resolve":       resolveSituation,
		"GET /analytics":               c.showAnalytics,
		"POST /analytics":              c.showAnalytics,
		"GET /analytics/{name}":        showScript,
		"POST /analytics/{name}":       runScript,
	} {
		mux.Handle(pattern, c.signedIn(handle))
	}
	return secured(http.NewCrossOriginProtection().Handler(mux))
}

func secured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxUpload)
		next.ServeHTTP(w, r)
	})
}

// A visit is one request of someone who has signed in.
type visit struct {
	*http.Request
	w     http.ResponseWriter
	ctx   context.Context
	token space.Token
	// space has the token's rights.
	space space.Space
	// problems are why parts of the page are missing.
	problems []string
}

func (c *console) inTurn(handle func(*visit) error) func(*visit) error {
	return func(v *visit) (err error) {
		busy := c.lookUps.Serve(v.ctx, v.w, func(ctx context.Context) {
			v.ctx = ctx
			err = handle(v)
		})
		return cmp.Or(busy, err)
	}
}

func (c *console) signedIn(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w, ctx: r.Context()}
		var err error
		if v.token, err = c.holder(r); err != nil {
			v.fail(err)
			return
		}
		v.space = space.As(c.System, v.token.Ref())
		// FormValue would take a broken form for an empty one, which matches everything.
		if err = r.ParseForm(); err != nil {
			v.fail(space.ErrInvalid.Errorf("The form cannot be read: %v.", err))
		} else if err = handle(v); err != nil {
			v.fail(err)
		}
	})
}
