package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/api"
)

// watch opens a stream. Each call of next checks one event, and returns its id.
func (u webUser) watch(query string) (next func(pattern string) string, hangUp func()) {
	response := u.open("GET /v1/watch?"+query, "")
	hangUp = func() { _ = response.Body.Close() }
	u.t.Cleanup(hangUp)
	lines := bufio.NewScanner(response.Body)
	return func(pattern string) (id string) {
		u.t.Helper()
		event := ""
		for lines.Scan() && (lines.Text() != "" || event == "") {
			if rest, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
				id = rest
			}
			event += strings.TrimPrefix(lines.Text(), ":")
		}
		if !regexp.MustCompile(pattern).MatchString(event) {
			u.t.Fatalf("got the event %q, want %s", event, pattern)
		}
		return id
	}, hangUp
}

func TestWatchResumesAfterTheLastEventSeen(t *testing.T) {
	t.Parallel()
	u := newWebUser(t)
	next, hangUp := u.watch("type=Job&where=n%3E0")
	start := next("event: open")
	for n := range 3 {
		u.want("POST /v1/write", fmt.Sprintf(`{"type":"Job","fields":{"n":%d,"text":"a\n\nb"}}`, n), 200, `"id"`)
	}
	seen := next(`"n":1.*"change":"written"`)
	next(`"n":2`)
	hangUp()
	u.want("POST /v1/write", `{"type":"Job","fields":{"n":3}}`, 200, `"id"`)

	next, _ = u.with("Last-Event-ID", seen).watch("type=Job&where=n%3E0")
	next("event: open")
	next(`"n":2`)
	next(`"n":3`)
	next, _ = u.watch("type=Job&where=n%3E0&resume=" + start)
	next("event: open")
	next(`event: error.*"code":"gap"`)
	u.want("GET /v1/watch?resume=AAAAAAAAAAAAAAAA-0-0", "", 410, `"code":"gap"`)
	u.want("GET /v1/watch?resume=nonsense", "", 400, `not the cursor`)
}

func TestRevokingEndsStreamsAndLongPolls(t *testing.T) {
	t.Parallel()
	admin := newWebUser(t)
	u := admin.withToken("guest", "take:Job", "write:Polling")
	admin.want("GET /v1/tokens", "", 200, `{"name":"guest","allow":\["write:Polling","take:Job"\],"created":"[^"]+","creator":"admin"}`)
	u.want("GET /v1/tokens", "", 403, `admin grant`)
	next, _ := u.watch("type=Job")
	next("event: open")
	polled := make(chan error)
	var answer json.RawMessage
	go func() { // its write shows that it waits
		poll := json.RawMessage(`{"ops":[{"write":{"type":"Polling"}},{"take":{"type":"Job"}}]}`)
		polled <- api.Call(t.Context(), u.url, http.MethodPost, "/v1/command?wait=1h", poll, &answer)
	}()
	admin.want("GET /v1/entries?type=Polling&wait=2m", "", 200, `"writer":"guest"`)
	admin.want("DELETE /v1/tokens/guest", "", 204, `^$`)
	admin.withToken("guest", "take:Job")
	u.want("POST /v1/count", `{}`, 401, `revoked`)
	next(`event: error.*"code":"unauthenticated"`)
	if err := <-polled; err != nil || !strings.HasSuffix(string(answer), `{"entries":[]}]}`) { // it still reports its write
		t.Errorf("the long poll ended with %s, %v", answer, err)
	}
}

func TestMetricsHaveBoundedLabels(t *testing.T) {
	t.Parallel()
	admin := newWebUser(t)
	var ops []string
	for i := range 150 {
		ops = append(ops, fmt.Sprintf(`{"write":{"type":"T%d"}}`, i))
	}
	admin.want("POST /v1/command", `{"ops":[`+strings.Join(ops, ",")+`]}`, 200, `results`)
	admin.withToken("writer", "write:T1").want("GET /metrics", "", 403, `read:space.Metrics`)
	text := admin.withToken("prometheus", "read:space.Metrics").want("GET /metrics", "", 200, `(?s).*`)
	if n := strings.Count(text, "\nspace_type_bytes{"); n != 101 {
		t.Errorf("%d types are labelled, not 100 and the rest", n)
	}
	for _, want := range []string{
		`space_entries{status="ready",type="(other)"}`, `space_entry_events_total{event="written"} 150`, "space_claims 0", "space_quota_bytes ",
		`space_http_request_seconds_count{operation="GET /metrics",status="403"} 1`, "space_raft_leader 1", "space_raft_commit_index ",
		"space_operations_total{", "space_commit_seconds_count", "go_goroutines",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestOpenAPIRefersOnlyToSchemasThatItHas(t *testing.T) {
	t.Parallel()
	text := newWebUser(t).with("Authorization", "").want("GET /openapi.json", "", 200, `(?s).*Idempotency-Key.*`)
	var document struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	schemas := document.Components.Schemas
	for _, ref := range regexp.MustCompile(`#/components/schemas/([^"]+)`).FindAllStringSubmatch(text, -1) {
		if schemas[ref[1]] == nil {
			t.Errorf("there is no schema %s", ref[1])
		}
	}
	if entry := string(schemas["PrintedEntry"]); !strings.Contains(entry, `"fields"`) {
		t.Errorf("an entry is described as %s", entry)
	}
}

func TestAnOpenRequestGetsNoRightsFromALaterTokenOfItsName(t *testing.T) {
	t.Parallel()
	admin := newWebUser(t)
	for _, test := range []struct{ path, body string }{
		{"/v1/write", `{"type":"Secret"}`},
		{"/v1/deployments/d/workers/w/scale", `{}`},
	} {
		u := admin.withToken("guest", "read:Job")
		conn, err := u.url.Connect(t.Context(), u.url.Addresses[0])
		if err != nil {
			t.Fatal(err)
		}
		// The node asks for the body once it has accepted the token.
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", test.path, u.url.Token, len(test.body))
		answers := bufio.NewReader(conn)
		wantStatus := func(status int) {
			response, err := http.ReadResponse(answers, nil)
			if err != nil {
				t.Fatal(err)
			} else if _ = response.Body.Close(); response.StatusCode != status {
				t.Fatalf("%s answered %s, not %d", test.path, response.Status, status)
			}
		}
		wantStatus(http.StatusContinue)
		admin.want("DELETE /v1/tokens/guest", "", 204, `^$`)
		admin.withToken("guest", "admin")
		fmt.Fprint(conn, test.body)
		wantStatus(http.StatusUnauthorized)
		_ = conn.Close()
		admin.want("DELETE /v1/tokens/guest", "", 204, `^$`)
	}
}
