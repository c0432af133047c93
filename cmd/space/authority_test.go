package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// An outsider has no token, a revoked one, or one whose grants are for other things.
type outsider struct {
	operator
	address, token string
	known          bool
	held
}

// openToAnyToken has the operations that need no grant. They show only the
// cluster's shape, work on the caller's own input, or leave out what it may not read.
var openToAnyToken = []string{
	"BeginOp", "StatsOp", "TickOp",
	"GET /metrics", "GET /v1/cluster", "GET /v1/quota", "POST /v1/begin",
	"GET /v1/analytics/schedule", "POST /v1/rules/check", "POST /v1/rules/test",
	"GET /v1/activity/descriptor", "GET /v1/analytics/tables", "GET /v1/collections", "collection list", "cluster status",
	// The console acts as the token that signed in.
	"console",
}

// concealed has the operations that refuse as if their object did not exist.
var concealed = map[string]space.Code{
	"RenewTxnOp": space.ErrTxnEnded, "CommitOp": space.ErrTxnEnded, "AbortOp": space.ErrTxnEnded,
	"POST /v1/prolong": space.ErrTxnEnded, "POST /v1/commit": space.ErrTxnEnded, "POST /v1/abort": space.ErrTxnEnded,
	"GET /v1/entries/{id}": space.ErrNotFound,
}

func TestEveryOperationNeedsItsGrant(t *testing.T) {
	t.Setenv("FIXTURE_KEY", hostSecret)
	node := clustertest.Start(t, cluster.Config{})
	admin := newOperator(t, node.URL())
	admin.run("deploy testdata/everything.yaml")
	h := admin.populate("sample")
	admin.run("read Tally --wait 2m")
	create := func(line string) string {
		return regexp.MustCompile(`space://(\w+)@`).FindStringSubmatch(admin.run(line))[1]
	}
	tokens := map[string]string{
		"no token": "", "a revoked token": create("token create gone --allow admin"), "a token without the grant": create("token create other --allow take:Other --allow write:Other"),
	}
	admin.run("token revoke gone")
	before := admin.lastingEntries()
	for name, token := range tokens {
		for via, try := range map[string]func(outsider){"Go": outsider.tryGo, "HTTP": outsider.tryHTTP, "CLI": outsider.tryCLI} {
			t.Run(name+"/"+via, func(t *testing.T) {
				try(outsider{operator{t: t, url: "space://" + token + "@" + node.Address()}, node.Address(), token, name == "a token without the grant", h})
			})
		}
	}
	if after := admin.lastingEntries(); !slices.Equal(before, after) {
		t.Errorf("the entries changed from\n%q\nto\n%q", before, after)
	}
}

// judge checks an operation's outcome, given the class of its refusal, if any.
func (o outsider) judge(operation string, refusal space.Code, output string) {
	o.t.Helper()
	want := space.ErrUnauthenticated
	if o.known && (slices.Contains(openToAnyToken, operation) || strings.Contains(output, "this build has no SQL engine")) {
		want = refusal
	} else if o.known {
		want = cmp.Or(concealed[operation], space.ErrDenied)
	}
	if refusal != want || strings.Contains(output, confidential) || o.known && refusal == space.ErrUnauthenticated {
		o.t.Errorf("%s was not refused as %s: %.200s", operation, want, output)
	}
}

func (o outsider) tryGo() {
	plain := []space.Template{space.Match("Plain")}
	search := space.Search{Templates: plain}
	ops := []space.Op{
		space.WriteOp{Type: "Plain"}, space.ReadOp{Search: search}, space.TakeOp{Search: search}, space.ClaimOp{Search: search}, space.CountOp{Templates: plain},
		space.CompleteOp{Claim: o.Claim}, space.AdvanceOp{Claim: o.Claim}, space.FailOp{Claim: o.Claim}, space.ReleaseOp{Claim: o.Claim}, space.RenewOp{Claim: o.Claim},
		space.UpdateOp{ID: o.Ready}, space.CheckOp{ID: o.Ready}, space.CancelOp{ID: o.Ready}, space.ClearOp{Templates: plain}, space.ExtendOp{ID: o.Ready},
		space.ReviveOp{ID: o.Dead}, space.BeginOp{}, space.RenewTxnOp{Txn: o.Txn}, space.CommitOp{Txn: o.Txn}, space.AbortOp{Txn: o.Txn},
		space.SubscribeOp{Name: "mine", Templates: plain}, space.UnsubscribeOp{Name: o.Queue}, space.TrimOp{Queue: o.Queue, Through: 1}, space.StatsOp{}, space.TickOp{},
		space.SendOp{Queue: o.Queue, Type: "Plain"},
	}
	if declared := regexp.MustCompile(`(?m)^type \w+Op struct`).FindAll(checked(os.ReadFile("../../space/ops.go")), -1); len(declared) != len(ops) {
		o.t.Errorf("the space has %d operations, and this table %d", len(declared), len(ops))
	}
	c := client.New(client.Config{URL: client.URL{Token: o.token, Addresses: []string{o.address}}, Patience: clustertest.Patience})
	defer c.Close()
	for _, op := range ops {
		reply, err := c.Do(o.t.Context(), space.Command{Ops: []space.Op{op}, Platform: true})
		refusal, _ := errors.AsType[space.Code](err)
		o.judge(strings.TrimPrefix(fmt.Sprintf("%T", op), "space."), refusal, fmt.Sprint(reply, err))
	}
}

// sample returns a valid value of a parameter or a property, or nil for none.
func (o outsider) sample(path, name string) any {
	if name == "name" && strings.HasSuffix(path, "/item") {
		return "latest"
	} else if name == "name" {
		for part, value := range map[string]string{"deployments": "everything", "collections": "tallies", "tokens": "admin", "unsubscribe": o.Queue} {
			if strings.Contains(path, part) {
				return value
			}
		}
	} else if name == "id" && strings.Contains(path, "revive") {
		return o.Dead.String()
	}
	return map[string]any{
		"name": "sample", "id": o.Ready.String(), "claim": o.Claim.String(), "txn": fmt.Sprint(o.Txn), "queue": o.Queue, "through": "1", "type": "Plain",
		"set": map[string]int{"n": 1}, "fields": map[string]int{"n": 1}, "ttl": "1h", "wait": "1s", "worker": "notify", "lifecycle": "api",
		"collection": "tallies", "key": "k", "context": "c", "value": "c", "address": "127.0.0.1:1", "quota": 1 << 30, "allow": []string{"admin"},
		"before": time.Now(), "descriptor": "name: new\ntypes: {New: {fields: {n: int}}}", "sql": "SELECT * FROM Plain", "cron": "0 0 1 * * ?",
		"file": "r.siddhi", "source": "", "events": []int{}, "ops": []map[string]map[string]string{{"write": {"type": "Plain"}}},
	}[name]
}

// A jsonSchema is as much of one as making a request takes.
type jsonSchema struct {
	Ref        string `json:"$ref"`
	Required   []string
	Properties map[string]json.RawMessage
}

// tryHTTP tries each operation in the node's OpenAPI document.
func (o outsider) tryHTTP() {
	var document struct {
		Components struct{ Schemas map[string]jsonSchema }
		Paths      map[string]map[string]struct {
			Parameters []struct {
				Name, In string
				Required bool
			}
			RequestBody struct {
				Content map[string]struct{ Schema jsonSchema }
			}
		}
	}
	_, described := o.request(http.MethodGet, "/openapi.json", nil)
	if checked(0, json.Unmarshal([]byte(described), &document)); len(document.Paths) == 0 {
		o.t.Fatalf("the API is not described: %s", described)
	}
	for path, methods := range document.Paths {
		for method, op := range methods {
			method, target, query := strings.ToUpper(method), path, url.Values{}
			for _, p := range op.Parameters {
				if value := fmt.Sprint(o.sample(path, p.Name)); p.In == "path" {
					target = strings.Replace(target, "{"+p.Name+"}", value, 1)
				} else if p.Required || p.Name == "type" && strings.HasPrefix(path, "/v1") {
					query.Set(p.Name, value)
				}
			}
			var body []byte
			for _, content := range op.RequestBody.Content {
				schema, values := document.Components.Schemas[strings.TrimPrefix(content.Schema.Ref, "#/components/schemas/")], map[string]any{}
				for name := range schema.Properties {
					if slices.Contains(schema.Required, name) || name == "type" {
						values[name] = o.sample(path, name)
					}
				}
				if body = checked(json.Marshal(values)); strings.Contains(path, "activity") && content.Schema.Ref == "" {
					body = checked(os.ReadFile("testdata/everything.json"))
				} else if strings.HasSuffix(path, "/changes") {
					body = []byte(`{"action":"Promote"}`)
				}
			}
			status, answer := o.request(method, target+"?"+query.Encode(), body)
			refusal := map[int]space.Code{http.StatusUnauthorized: space.ErrUnauthenticated, http.StatusForbidden: space.ErrDenied}[status]
			if refusal == "" {
				var problem struct{ Code space.Code }
				_ = json.Unmarshal([]byte(answer), &problem) // a success has no code
				refusal = problem.Code
			}
			o.judge(method+" "+path, refusal, answer)
		}
	}
}

func (o outsider) request(method, target string, body []byte) (status int, answer string) {
	request := checked(http.NewRequest(method, "http://"+o.address+target, bytes.NewReader(body)))
	if request.Header.Set("Content-Type", "application/json"); o.token != "" {
		request.Header.Set("Authorization", "Bearer "+o.token)
	}
	response, err := (&http.Client{Timeout: clustertest.Patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // a stream ends with the timeout
	return response.StatusCode, string(data)
}

// tryCLI tries each command that has --url.
func (o outsider) tryCLI() {
	const descriptor, script = "testdata/everything.yaml", "testdata/everything.sql"
	id, out := o.Ready.String(), o.t.TempDir()+"/out"
	arguments := map[string]string{
		"write": "Plain n=1", "read": "Plain", "take": "Plain", "count": "Plain", "watch": "Plain", "describe": id, "update": id + " n=1", "cancel": id,
		"dead": "", "dead list": "Doomed", "dead retry": "Doomed", "dead drop": "Doomed", "quota": "1GiB", "backup": out, "cluster remove": "a",
		"token create": "new --allow admin", "token revoke": "admin", "deploy": descriptor, "undeploy": "everything", "diagram": "everything",
		"scale": "everything/notify 2", "pause": "everything", "resume": "everything", "logs": "everything/notify",
		"registry create": "new --lifecycle api", "registry update": "sample n=1", "registry prune": "1d", "registry promote": "sample", "registry demote": "sample",
		"registry show": "sample", "registry history": "sample", "registry delete": "sample", "registry do": "sample Promote", "registry attach": "sample api",
		"registry detach": "sample api", "registry check": "sample Done", "registry vote": "sample Promote",
		"collection show": "tallies", "collection watch": "tallies", "collection remove": "tallies " + id, "policy check": "Visit who=ada",
		"activity store": "testdata/everything.json", "activity unit": "u", "activity trace": "c", "bench rules": "--node",
		"analytics query": "FROM/**/Plain", "analytics export": "Plain " + out + ".csv", "analytics save": "usage " + script,
		"analytics run": "usage", "analytics show": "usage", "analytics delete": "usage",
	}
	var walk func(path string, list []*cli.Command)
	walk = func(path string, list []*cli.Command) {
		for _, c := range list {
			name := strings.TrimSpace(path + " " + c.Name)
			if walk(name, c.Subcommands); c.Action == nil || !slices.ContainsFunc(c.Flags, func(f cli.Flag) bool { return f.Names()[0] == "url" }) {
				continue
			}
			printed, said, err := o.try(strings.Fields(name + " " + arguments[name])...)
			var refusal space.Code
			if err != nil && regexp.MustCompile(`has no token|was revoked`).MatchString(said) {
				refusal = space.ErrUnauthenticated
			} else if err != nil && regexp.MustCompile(`lacks|needs the.* grant|may not|belongs to`).MatchString(said) {
				refusal = space.ErrDenied
			}
			o.judge(name, refusal, printed+said)
		}
	}
	walk("", commands())
}
