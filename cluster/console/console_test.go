package console_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/tokens"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var pages = []string{
	"/", "/entries", "/dead", "/deployments", "/registry", "/activity", "/activity/services", "/activity/services?context=c", "/activity/rules", "/analytics",
}

type visitor struct {
	t    testing.TB
	base string
	http.Client
}

func newVisitor(t testing.TB, node *cluster.Node) *visitor {
	jar, _ := cookiejar.New(nil)
	v := &visitor{t: t, base: "http://" + node.Address(), Client: http.Client{Jar: jar}}
	t.Cleanup(v.CloseIdleConnections)
	return v
}

// link returns the path of a sign-in link, for a new token or else the admin's.
func link(t testing.TB, node *cluster.Node, token ...tokens.Spec) string {
	u, err := client.ParseURL(node.URL())
	if err == nil && len(token) > 0 {
		u.Token, err = tokens.Create(t.Context(), node, token[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	link, err := console.Link(t.Context(), u)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimPrefix(link, "http://"+node.Address())
}

// expect gets a page or, given a form, posts it. Headers come in pairs.
func (v *visitor) expect(status int, path string, form url.Values, headers ...string) string {
	v.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := v.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		v.t.Fatalf("%s %s answered %d, not %d: %v\n%s", method, path, response.StatusCode, status, err, body)
	}
	if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		v.t.Errorf("%s has the policy %q", path, policy)
	}
	return string(body)
}

func deploy(t testing.TB, s space.Space, yaml string) {
	plan, err := cluster.Loader().Load(descriptor.Source{Files: fstest.MapFS{"d.yaml": {Data: []byte(yaml)}}, File: "d.yaml"})
	if err == nil {
		_, err = grid.Deploy(t.Context(), s, plan)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestALinkSignsInOnce(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	first, second, once := newVisitor(t, node), newVisitor(t, node), link(t, node)
	for _, page := range pages {
		first.expect(http.StatusUnauthorized, page, nil)
	}
	first.expect(http.StatusOK, once, nil)
	second.expect(http.StatusUnauthorized, once, nil)
	second.expect(http.StatusUnauthorized, "/signin/links", url.Values{}, "Authorization", "Bearer wrong")
	for _, page := range pages {
		if body := first.expect(http.StatusOK, page, nil); page != "/analytics" && strings.Contains(body, "message warn") {
			t.Errorf("part of %s is missing:\n%s", page, body)
		}
	}
	first.expect(http.StatusNotFound, "/nowhere", nil)

	home, _ := url.Parse(first.base)
	second.Jar.SetCookies(home, first.Jar.Cookies(home))
	first.expect(http.StatusUnauthorized, "/signout", url.Values{})
	second.expect(http.StatusUnauthorized, "/", nil)
}

func TestCheckingALinkDoesNotUseItUp(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	v, once := newVisitor(t, node), link(t, node)
	checked, err := newVisitor(t, node).Head(v.base + once)
	if err != nil {
		t.Fatal(err)
	}
	defer checked.Body.Close()
	v.expect(http.StatusOK, once, nil)
}

func TestALinkLeadsToANodeThatIsUp(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	u, err := client.ParseURL(node.URL())
	if err != nil {
		t.Fatal(err)
	}
	u.Addresses = []string{loopback.Address(t), node.Address()}
	if link, err := console.Link(t.Context(), u); !strings.HasPrefix(link, "http://"+node.Address()+"/") {
		t.Errorf("the link is %q: %v", link, err)
	}
}

func TestLinksCannotFillTheSpace(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	v, oldest, others := newVisitor(t, node), link(t, node), link(t, node, tokens.Spec{Name: "reader", Allow: []string{"read:Order"}})
	for range 100 {
		link(t, node)
	}
	v.expect(http.StatusUnauthorized, oldest, nil)
	v.expect(http.StatusOK, others, nil)
	v.expect(http.StatusOK, link(t, node), nil)
}

func TestABrokenFormIsNotTakenForAnEmptyOne(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	v := newVisitor(t, node)
	v.expect(http.StatusOK, link(t, node), nil)
	v.expect(http.StatusBadRequest, "/dead/retry?type=100%", url.Values{})
}

func TestGrantsApply(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	deploy(t, node, "name: d\nworkers: {w: {take: Job}}")
	written, err := space.Do(t.Context(), node, space.WriteOp{Type: "Salary", Fields: space.NewFields(space.F("note", "confidential"))}, space.WriteOp{Type: "Order"})
	if err != nil {
		t.Fatal(err)
	}
	v, reader := newVisitor(t, node), tokens.Spec{Name: "reader", Allow: []string{"read:Order"}}
	if body := v.expect(http.StatusOK, link(t, node, reader), nil) + v.expect(http.StatusOK, "/entries", nil); strings.Contains(body, "Salary") || !strings.Contains(body, "type=Order") {
		t.Errorf("the reader sees:\n%s", body)
	}
	v.expect(http.StatusNotFound, "/entries/"+written.Results[0].ID.String(), nil)
	v.expect(http.StatusForbidden, "/entries/"+written.Last().ID.String()+"/cancel", url.Values{})
	v.expect(http.StatusForbidden, "/entries", url.Values{"type": {"Order"}})
	v.expect(http.StatusForbidden, "/deployments", nil)
	v.expect(http.StatusForbidden, "/deployments", url.Values{})
	v.expect(http.StatusForbidden, "/deployments/d", url.Values{"do": {"undeploy"}})

	host := newVisitor(t, node)
	host.expect(http.StatusOK, link(t, node, tokens.Spec{Name: "host", Allow: []string{"host"}}), nil)
	host.expect(http.StatusForbidden, "/deployments", url.Values{})

	// A session ends with its token, even if another takes the name.
	if err := tokens.Revoke(t.Context(), node, reader.Name); err != nil {
		t.Fatal(err)
	}
	link(t, node, reader)
	v.expect(http.StatusUnauthorized, "/", nil)
}

func TestAnotherSitesFormIsRefused(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	v, form := newVisitor(t, node), url.Values{"type": {"Order"}}
	v.expect(http.StatusOK, link(t, node), nil)
	v.expect(http.StatusForbidden, "/entries", form, "Sec-Fetch-Site", "cross-site")
	v.expect(http.StatusForbidden, "/entries", form, "Sec-Fetch-Site", "same-site")
	v.expect(http.StatusForbidden, "/entries", form, "Origin", "http://elsewhere.example")
	if body := v.expect(http.StatusOK, "/entries", form, "Sec-Fetch-Site", "same-origin"); strings.Count(body, "<td>Order</td>") != 1 {
		t.Errorf("not exactly one order was written:\n%s", body)
	}
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `"><blink>`
	node := clustertest.Start(t, cluster.Config{})
	deploy(t, node, `
name: d
lifecycles: {l: {initial: '`+markup+`', states: {'`+markup+`': {'`+markup+`': B}, B: {}}}}
workflows: {Job: {steps: {A: {to: [{state: B, when: "x == '\"><blink>'"}, {state: C}]}}}}`)
	fields := space.NewFields(space.F(markup, markup))
	written, err := space.Do(t.Context(), node, space.WriteOp{Type: "Note", Fields: fields, Key: markup})
	if err != nil {
		t.Fatal(err)
	} else if _, err := registry.Create(t.Context(), node, markup, "l", fields); err != nil {
		t.Fatal(err)
	}
	v, query := newVisitor(t, node), url.QueryEscape(markup)
	v.expect(http.StatusOK, link(t, node), nil)
	for _, page := range []string{
		"/entries", "/entries/" + written.Last().ID.String(), "/entries?type=" + query, "/deployments/d", "/registry",
		"/registry/artifact?name=" + query, "/activity/services?context=" + query, "/activity/collection?name=" + query,
	} {
		if body := v.expect(http.StatusOK, page, nil); strings.Contains(body, "<blink") || !strings.Contains(body, "blink") {
			t.Errorf("%s does not show the markup as text:\n%s", page, body)
		}
	}
}

// BenchmarkPages draws each page over 1,000,000 orders that wait in a workflow.
func BenchmarkPages(b *testing.B) {
	node := clustertest.Start(b, cluster.Config{})
	deploy(b, node, "name: d\nworkflows: {Order: {steps: {NEW: {to: OPEN, hosts: [none]}, OPEN: {to: CLOSED, hosts: [none]}}}}")
	for batch := range 100 {
		ops := make([]space.Op, 10_000)
		for i := range ops {
			ops[i] = space.WriteOp{Type: "Order", Fields: space.NewFields(
				space.F("state", []string{"NEW", "OPEN", "CLOSED"}[i%3]), space.F("n", batch*len(ops)+i), space.F("note", strings.Repeat("x", 160)))}
		}
		if _, err := space.Do(b.Context(), node, ops...); err != nil {
			b.Fatal(err)
		}
	}
	v := newVisitor(b, node)
	v.expect(http.StatusOK, link(b, node), nil)
	for _, page := range append(pages, "/deployments/d", "/entries?type=Order&where=state=CLOSED", "/entries?type=Order&where=n>999990") {
		b.Run(strings.ReplaceAll(page, "/", "."), func(b *testing.B) {
			for b.Loop() {
				v.expect(http.StatusOK, page, nil)
			}
		})
	}
}
