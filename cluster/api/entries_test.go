package api_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A webUser makes requests of one node with one token.
type webUser struct {
	t       testing.TB
	url     client.URL
	headers map[string]string
}

func webUserOf(t testing.TB, node *cluster.Node) webUser {
	url, err := client.ParseURL(node.URL())
	if err != nil {
		t.Fatal(err)
	}
	return webUser{t: t, url: url}
}

func newWebUser(t testing.TB) webUser { return webUserOf(t, clustertest.Start(t, cluster.Config{})) }

func (u webUser) with(header, value string) webUser {
	u.headers = map[string]string{header: value}
	return u
}

func (u webUser) withToken(name string, allow ...string) webUser {
	grants, _ := json.Marshal(allow)
	u.url.Token = u.want("POST /v1/tokens", fmt.Sprintf(`{"name":%q,"allow":%s}`, name, grants), 200, `"secret":"(\w+)"`)
	return u
}

// open sends a request such as "GET /v1/quota".
func (u webUser) open(request, body string) *http.Response {
	u.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(u.t.Context(), method, "http://"+u.url.Addresses[0]+path, strings.NewReader(body))
	if err != nil {
		u.t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+u.url.Token)
	for name, value := range u.headers {
		r.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		u.t.Fatal(err)
	}
	return response
}

// want checks an answer, and returns what the pattern's last group matched.
func (u webUser) want(request, body string, status int, pattern string) string {
	u.t.Helper()
	response := u.open(request, body)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	match := regexp.MustCompile(pattern).FindStringSubmatch(string(answer))
	if err != nil || response.StatusCode != status || match == nil {
		u.t.Fatalf("%s %.200s\ngot  %d %.2000s (%v)\nwant %d %s", request, body, response.StatusCode, answer, err, status, pattern)
	}
	return match[len(match)-1]
}

func TestEntriesOverHTTPOnAFollower(t *testing.T) {
	t.Parallel()
	u := webUserOf(t, clustertest.StartMany(t, 2, cluster.Config{})[1])
	id := u.want("POST /v1/write", `{"type":"Job","fields":{"n":1,"to":{"city":"Oslo"}},"ttl":"1h"}`, 200, `^{"id":"(\d+)","version":1}`)
	u.with("Content-Type", "application/x-www-form-urlencoded").want("POST /v1/write", `{"type":"Job","fields":{"n":2}}`, 200, `"id"`)
	next := u.want("GET /v1/entries?type=Job&max=1", "", 200, `"n":1,.*"more":true,"next":"(\d+)"`)
	u.want("GET /v1/entries?type=Job&where=n%3E0&where=n%3C3&after="+next, "", 200, `^{"entries":\[{[^{]*{"n":2}`)
	u.want("POST /v1/count", `{"type":"Job","match":{"to.city":"Oslo"},"or":[{"type":"Job","where":["n>5"]}]}`, 200, `{"count":1}`)
	u.want("POST /v1/update", `{"id":"`+id+`","version":7,"set":{"n":3}}`, 409, `"code":"conflict"`)
	u.want("POST /v1/update", `{"id":"`+id+`","version":1,"set":{"n":3}}`, 200, `"version":2`)
	u.want("POST /v1/extend", `{"id":"`+id+`","ttl":"0s"}`, 200, `{}`)

	claim := func() string {
		return u.want("POST /v1/claim?wait=1m", `{"id":"`+id+`","worker":"w"}`, 200, `("claim":"[\d.]+")`)
	}
	held := claim()
	u.want("POST /v1/renew", "{"+held+"}", 200, `{}`)
	u.want("POST /v1/release", "{"+held+"}", 200, `{}`)
	u.want("POST /v1/complete", "{"+held+"}", 410, `"code":"claim lost"`)
	u.want("POST /v1/advance", "{"+claim()+`,"set":{"n":4}}`, 200, `"version":3`)
	u.want("POST /v1/fail", "{"+claim()+`,"error":"boom","permanent":true}`, 200, `{}`)
	u.want("GET /v1/entries/"+id, "", 200, `"n":4.*"status":"dead","trail":.*"error":"boom"`)
	u.want("GET /v1/dead", "", 200, `"error":"boom"`)
	u.want("POST /v1/dead/retry", `{"type":"Job"}`, 200, `{"count":1}`)
	held = claim()
	u.want("POST /v1/command", `{"ops":[{"complete":{`+held+`}},{"check":{"id":"999999"}}]}`, 404, `ops\[1\]`)
	u.want("POST /v1/command", `{"ops":[{"complete":{`+held+`}},{"write":{"type":"Done"}}]}`, 200, `{"results":\[{},{"id"`)
	u.want("GET /v1/entries/"+id, "", 404, `"code":"not found"`)

	txn := u.want("POST /v1/begin", `{"lease":"5m"}`, 200, `"txn":"(\d+)"`)
	u.want("POST /v1/take?txn="+txn, `{"type":"Job"}`, 200, `"n":2`)
	u.want("POST /v1/take?wait=1ms", `{"type":"Job"}`, 200, `{"entries":\[\]}`)
	u.want("POST /v1/prolong", `{"txn":"`+txn+`"}`, 200, `{}`)
	u.want("POST /v1/abort", `{"txn":"`+txn+`"}`, 200, `{}`)
	u.want("POST /v1/commit", `{"txn":"`+txn+`"}`, 410, `"code":"transaction ended"`)

	u.want("POST /v1/subscribe", `{"name":"q","type":"Job","on":"removals"}`, 200, `{"count":0}`)
	u.want("POST /v1/clear", `{"type":"Job"}`, 200, `{"count":1}`)
	next = u.want("POST /v1/read", `{"queue":"q"}`, 200, `"change":"cancelled".*"next":"(\d+)"`)
	u.want("POST /v1/trim", `{"queue":"q","through":"`+next+`"}`, 200, `{}`)
	u.want("POST /v1/count", `{"queue":"q"}`, 200, `{"count":0}`)
	u.want("POST /v1/unsubscribe", `{"name":"q"}`, 200, `{}`)
}

func TestMistakenRequestsTakeNothing(t *testing.T) {
	t.Parallel()
	u := newWebUser(t)
	u.want("POST /v1/write", `{"type":"Job"}`, 200, `"id"`)
	u.want("POST /v1/take", `{"type":"Job","wher":["n=1"]}`, 422, `"code":"invalid".*body.wher`)
	u.want("POST /v1/take?where=n=1", `{"type":"Job"}`, 422, `unknown query parameter`)
	u.want("POST /v1/take", `{}`, 400, `name the type`)
	u.want("POST /v1/take?wait=soon", `{"type":"Job"}`, 422, `not a duration`)
	u.want("POST /v1/take", `{"type":`, 400, `"code":"invalid"`)
	u.want("POST /v1/command", `{"ops":[{"take":{"type":"Job"},"count":{}}]}`, 400, `one key`)
	u.want("POST /v1/write", `{"type":"space.Token"}`, 403, `platform`)
	u.with("Sec-Fetch-Site", "cross-site").want("POST /v1/take", `{"type":"Job"}`, 403, `another site`)
	u.with("Authorization", "").want("POST /v1/take", `{"type":"Job"}`, 401, `send a token`)
	u.with("Authorization", "Bearer wrong").want("POST /v1/take", `{"type":"Job"}`, 401, `wrong`)
	u.withToken("reader", "read:Job").want("POST /v1/take", `{"type":"Job"}`, 403, `take:Job`)
	u.want("POST /v1/count", `{}`, 200, `{"count":1}`)
	if err := api.Call(t.Context(), u.url, http.MethodGet, "/v1/entries/999999", nil, nil); !errors.Is(err, space.ErrNotFound) {
		t.Errorf("Call returned %v, without its code", err)
	}
}

func TestIdempotencyKeysAreEachTokensOwn(t *testing.T) {
	t.Parallel()
	admin := newWebUser(t)
	u, other := admin.with("Idempotency-Key", "a"), admin.withToken("other", "write:Job").with("Idempotency-Key", "a")
	first := u.want("POST /v1/write", `{"type":"Job"}`, 200, `.*`)
	u.want("POST /v1/write", `{"type":"Job"}`, 200, first)
	u.want("POST /v1/write", `{"type":"Job","fields":{"n":1}}`, 409, `different request`)
	other.want("POST /v1/write", `{"type":"Job"}`, 200, `"id"`)
	taker := admin.with("Idempotency-Key", "b")
	taken := taker.want("POST /v1/take?wait=1m", `{"type":"Job"}`, 200, `"id":"\d+"`)
	taker.want("POST /v1/take?wait=1m", `{"type":"Job"}`, 200, taken)
	runner := admin.with("Idempotency-Key", "c")
	late := runner.want("POST /v1/run?wait=1ms", `{"type":"Slow"}`, 404, `Slow \d+ was written`)
	runner.want("POST /v1/run?wait=1ms", `{"type":"Slow"}`, 404, late)
	admin.want("POST /v1/take", `{"type":"Slow"}`, 200, `"id"`)
	runner.want("POST /v1/run?wait=1ms", `{"type":"Slow"}`, 200, `"type":"Slow"`)
	admin.want("POST /v1/count", `{}`, 200, `{"count":1}`)
}

func TestLargeIntegersStayExactOverHTTP(t *testing.T) {
	t.Parallel()
	u := newWebUser(t)
	u.want("POST /v1/write", `{"type":"N","fields":{"n":9007199254740993}}`, 200, `"id"`)
	u.want("POST /v1/read", `{"match":{"n":9007199254740993}}`, 200, `{"n":9007199254740993}`)
	u.want("POST /v1/count", `{"match":{"n":9007199254740992}}`, 200, `{"count":0}`)
	u.want("GET /v1/entries?where=n=9007199254740992", "", 200, `{"entries":\[\]}`)
	u.want("POST /v1/write", `{"type":"N","fields":{"n":92233720368547758080}}`, 400, `64 bits`)
}

func TestLimitsOverHTTPAndInGo(t *testing.T) {
	t.Parallel()
	u := newWebUser(t)
	s := clustertest.Dial(t, u.url.String())
	sized := func(n int) string { return `{"type":"Big","fields":{"x":"` + strings.Repeat("x", n) + `"}}` }
	nested := func(n int) string {
		return `{"type":"Deep","fields":` + strings.Repeat(`{"x":`, n) + "1" + strings.Repeat("}", n+1)
	}
	u.want("POST /v1/write", sized(space.MaxEntrySize), 413, `"code":"too large".*1 MiB`)
	u.want("POST /v1/write", nested(space.MaxDepth), 200, `"id"`)
	u.want("POST /v1/take", `{"type":"Deep"}`, 200, `"x":1}`)
	u.want("POST /v1/write", nested(space.MaxDepth+1), 413, `64`)
	u.with("Expect", "100-continue").want("POST /v1/write", sized(space.MaxCommandSize), 413, `16 MiB`)

	type Big struct{ X string }
	if _, err := space.Write(t.Context(), s, Big{strings.Repeat("x", space.MaxEntrySize)}); !errors.Is(err, space.ErrTooLarge) {
		t.Errorf("writing too large an entry: %v", err)
	}
	deep := space.Fields{}
	for range space.MaxDepth {
		deep = space.NewFields(space.F("x", space.Map(deep)))
	}
	if _, err := space.Do(t.Context(), s, space.WriteOp{Type: "Deep", Fields: deep}); !errors.Is(err, space.ErrTooLarge) {
		t.Errorf("writing too deep an entry: %v", err)
	}
	many := make([]Big, 20) // more than one request or reply holds
	for i := range many {
		many[i].X = strings.Repeat("x", space.MaxEntrySize-100)
	}
	if _, err := space.WriteMany(t.Context(), s, many); err != nil {
		t.Fatal(err)
	} else if all, err := space.ReadAll[Big](t.Context(), s); len(all) != len(many) {
		t.Errorf("read %d entries back: %v", len(all), err)
	}
	var page struct {
		Entries []json.RawMessage
		More    bool
	}
	if err := api.Call(t.Context(), u.url, http.MethodGet, "/v1/entries?type=Big", nil, &page); err != nil || !page.More || len(page.Entries) >= 16 {
		t.Errorf("a page has %d entries, more is %v: %v", len(page.Entries), page.More, err)
	}

	u.want("POST /v1/write", `{"type":"Small"}`, 200, `"id"`)
	u.want("PUT /v1/quota", `{"quota":1000000}`, 200, `"quota":1000000`)
	u.want("POST /v1/write", `{"type":"Small"}`, 507, `"code":"full".*Big holds`)
	if _, err := space.Write(t.Context(), s, Big{}); !errors.Is(err, space.ErrFull) {
		t.Errorf("writing to a full space: %v", err)
	}
	u.want("POST /v1/complete", "{"+u.want("POST /v1/claim", `{"type":"Small"}`, 200, `"claim":"[\d.]+"`)+"}", 200, `{}`)
}

func BenchmarkWriteAndTakeOverHTTP(b *testing.B) {
	u := newWebUser(b)
	for b.Loop() {
		for _, request := range []string{"POST /v1/write", "POST /v1/take"} {
			response := u.open(request, `{"type":"Job"}`)
			_, _ = io.Copy(io.Discard, response.Body)
			if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
				b.Fatal(response.Status)
			}
		}
	}
}
