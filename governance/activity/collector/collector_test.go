package collector_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/activity/collector"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func Example() {
	ctx, s := context.Background(), spacetest.New()
	_ = space.Declare(ctx, s, activity.Types()...) // as a descriptor's activity section does

	c := collector.New(s, collector.Config{Service: "orders"})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(_ http.ResponseWriter, r *http.Request) {
		collector.AddContext(r.Context(), activity.Context{Value: "order-" + r.PathValue("id")})
	})
	c.Middleware(mux).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/orders/17", nil))
	_ = c.Close(ctx)

	trace, _ := analysis.TraceOf(ctx, s, activity.Context{Value: "order-17"})
	fmt.Println(trace.Tasks[0].Label())
	// Output: orders GET /orders/{id}
}

func newSpace(t testing.TB) space.Space {
	s := spacetest.New()
	if err := space.Declare(t.Context(), s, activity.Types()...); err != nil {
		t.Fatal(err)
	}
	return s
}

func start(t testing.TB, s space.Space, config collector.Config) *collector.Collector {
	config.Log = slog.New(slog.DiscardHandler)
	c := collector.New(s, config)
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

// collected flushes collectors, and returns all the activity in s.
func collected(t *testing.T, s space.Space, collectors ...*collector.Collector) []activity.Activity {
	t.Helper()
	for _, c := range collectors {
		if err := c.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	found, err := archive.Find(t.Context(), s, archive.Query{})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func serve(ctx context.Context, h http.Handler, target, body string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func logUnit(ctx context.Context, c *collector.Collector, a activity.Activity) {
	ctx, end := c.Begin(ctx)
	defer end()
	collector.Record(ctx, a)
}

const (
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	parent  = "00-" + traceID + "-00f067aa0ba902b7-00"
)

func TestACallAcrossServicesIsOneTrace(t *testing.T) {
	s := newSpace(t)
	front, back := start(t, s, collector.Config{Service: "orders"}), start(t, s, collector.Config{Service: "stock"})
	var passed http.Header
	stock := httptest.NewServer(back.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		passed = r.Header
		collector.Record(r.Context(), activity.Activity{Type: activity.LogMessage, Message: "sold out"})
		w.WriteHeader(http.StatusConflict)
	})))
	serve(t.Context(), front.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		call, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, stock.URL+"/items", nil)
		call.Header = r.Header // as a proxy does
		if response, err := front.Client("").Do(call); err == nil {
			_ = response.Body.Close()
		}
	})), "/orders", "", "traceparent", parent, "tracestate", "vendor=1")
	stock.Close()
	if got := passed.Get("Traceparent"); got == parent || !strings.HasPrefix(got, parent[:36]) || !strings.HasSuffix(got, "-00") || passed.Get("Tracestate") != "vendor=1" {
		t.Errorf("the call carried %v", passed)
	}
	collected(t, s, front, back)
	trace, err := analysis.TraceOf(t.Context(), s, activity.Context{Value: traceID})
	var got []string
	for depth, n := range trace.All() {
		got = append(got, fmt.Sprint(depth, " ", n.Label(), " ", n.Fault))
	}
	if want := "0 orders POST ,1 stock GET 409 Conflict,2 Information: sold out "; err != nil || strings.Join(got, ",") != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzOnlyAValidTraceparentIsContinued(f *testing.F) {
	for _, header := range []string{
		parent, "01" + parent[2:] + "-more", parent + "-more", "ff" + parent[2:], strings.ToUpper(parent), parent[:54], "",
		"00-" + strings.Repeat("0", 32) + parent[35:], parent[:36] + strings.Repeat("0", 16) + "-01", parent[:10] + "z" + parent[11:],
	} {
		f.Add(header)
	}
	c := start(f, spacetest.New(), collector.Config{Off: true})
	f.Fuzz(func(t *testing.T, header string) {
		var conversation string
		serve(t.Context(), c.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			conversation = collector.Conversation(r.Context())
		})), "/", "", "traceparent", header)
		parts := append(strings.Split(header, "-"), "", "", "")
		valid := (len(header) == len(parent) || parts[0] != "00") && parts[0] != "ff"
		for i, length := range []int{2, 32, 16, 2} {
			valid = valid && len(parts[i]) == length && strings.Trim(parts[i], "0123456789abcdef") == "" && (length == 2 || strings.Trim(parts[i], "0") != "")
		}
		if len(conversation) != 32 || (conversation == parts[1]) != valid {
			t.Errorf("%q gives the conversation %q", header, conversation)
		}
	})
}

func TestNoBodyPathOrCredentialIsRecordedByDefault(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{Service: "orders"})
	other := httptest.NewServer(nothing)
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/reset/{token}", func(w http.ResponseWriter, r *http.Request) {
		call, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, strings.Replace(other.URL, "//", "//secret:secret@", 1)+"/secret?secret", r.Body)
		if response, err := c.Client("").Do(call); err == nil {
			_ = response.Body.Close()
		}
		_, _ = io.WriteString(w, "secret")
	})
	serve(t.Context(), c.Middleware(mux), "/reset/secret?key=secret", "secret", "Authorization", "Bearer secret", "Cookie", "id=secret")
	serve(t.Context(), c.Middleware(mux), "/secret", "")
	mux.Handle("/files/{token}/", nothing)
	serve(t.Context(), c.Middleware(mux), "/files/secret", "") // which the mux redirects
	serve(t.Context(), c.Middleware(mux), "/files//secret/", "")
	serve(t.Context(), c.Middleware(nothing), "/reset/secret", "")
	found := collected(t, s, c)
	if text := fmt.Sprint(found); len(found) != 12 || strings.Contains(text, "secret") {
		t.Errorf("recorded %s", text)
	}
}

func TestWhatIsAskedForIsExtracted(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{
		Bodies: 4, Headers: map[string]string{"tenant": "X-Tenant"},
		Operation: func(*http.Request) string { return "echo" }, Principal: func(r *http.Request) string { return r.Header.Get("X-User") },
		Extract: func(r *http.Request, a *activity.Activity) { a.Properties["sku"] = r.URL.Query().Get("sku") },
	})
	w := serve(t.Context(), c.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		collector.SetProperty(r.Context(), "total", "9")
		_, _ = io.Copy(w, r.Body)
	})), "/?sku=7", "butter", "X-Tenant", "acme", "X-User", "ada")
	var got string
	for _, a := range collected(t, s, c) {
		got += fmt.Sprintln(a.Type, a.Operation, a.Principal, a.Content, a.Properties)
	}
	if want := "RequestReceived echo ada butt map[sku:7 tenant:acme]\nResponseSent echo ada butt map[sku:7 tenant:acme total:9]\n"; got != want || w.Body.String() != "butter" {
		t.Errorf("answered %q, and recorded\n%s", w.Body, got)
	}
}

func TestAPanicIsAFaultAndGoesOn(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{})
	defer func() {
		if cause, found := recover(), collected(t, s, c); cause != "boom" || len(found) != 2 || found[1].Fault != "panic" {
			t.Errorf("recovered %v, and recorded %+v", cause, found)
		}
	}()
	serve(t.Context(), c.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") })), "/", "")
}

func TestALongUnitAndLateActivityAreKept(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{})
	var late func()
	w := serve(t.Context(), c.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		late = func() { collector.Record(r.Context(), activity.Activity{Type: activity.LogMessage}) }
		for range 2500 {
			late()
		}
		_ = http.NewResponseController(w).Flush()
	})), "/", "")
	late()
	found := collected(t, s, c)
	timed, err := archive.Find(t.Context(), s, archive.Query{Where: "responseTime != nil"})
	if len(found) != 2503 || len(timed) != 1 || err != nil || !w.Flushed {
		t.Errorf("got %d activities, %d timed responses, %v", len(found), len(timed), err)
	}
}

func TestBatchesGoBySizeAndByTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, newSpace(t), collector.Config{BatchSize: 3, Interval: time.Second})
		for range 4 {
			logUnit(t.Context(), c, activity.Activity{Type: activity.LogMessage})
		}
		for _, want := range []collector.Stats{{Stored: 3, Waiting: 1}, {Stored: 4}} {
			if time.Sleep(900 * time.Millisecond); c.Stats() != want {
				t.Errorf("got %+v, want %+v", c.Stats(), want)
			}
		}
	})
}

func TestASpaceThatRefusesNeverBlocksARequestAndDropsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpace(t)
		var room atomic.Bool
		c := start(t, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			if !room.Load() {
				return space.Reply{}, space.ErrFull
			}
			return s.Do(ctx, cmd)
		}), collector.Config{Buffer: 20_000})
		began := time.Now()
		for range 100 {
			serve(t.Context(), c.Middleware(nothing), "/", "")
		}
		if time.Since(began) != 0 {
			t.Error("a request waited")
		}
		time.Sleep(time.Minute)
		full := c.Stats()
		if full.Dropped == 0 || full.Dropped+full.Waiting != 200 || !errors.Is(full.Err, space.ErrFull) {
			t.Errorf("while the space is full: %+v", full)
		}
		room.Store(true)
		if found := collected(t, s, c); int64(len(found)) != full.Waiting || c.Stats() != (collector.Stats{Stored: full.Waiting, Dropped: full.Dropped}) {
			t.Errorf("%d were stored, with %+v", len(found), c.Stats())
		}
	})
}

func TestAnOutageCostsOnlyTheBatchWhoseOutcomeIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpace(t)
		var away, back atomic.Bool
		c := start(t, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			if !cmd.ReadOnly() {
				away.Store(true)
			}
			if away.Load() && !back.Load() {
				return space.Reply{}, space.ErrUnavailable
			}
			return s.Do(ctx, cmd)
		}), collector.Config{})
		for range 5 {
			logUnit(t.Context(), c, activity.Activity{Type: activity.LogMessage})
			time.Sleep(time.Minute)
		}
		back.Store(true)
		if found := collected(t, s, c); len(found) != 4 || c.Stats() != (collector.Stats{Stored: 4, Dropped: 1}) {
			t.Errorf("%d were stored, with %+v", len(found), c.Stats())
		}
	})
}

func TestABadActivityCostsOnlyItsOwnUnit(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{Interval: time.Hour})
	for _, typeName := range []string{activity.LogMessage, "Unknown", activity.LogMessage, activity.LogMessage} {
		logUnit(t.Context(), c, activity.Activity{Type: typeName})
	}
	if found := collected(t, s, c); len(found) != 3 || c.Stats().Dropped != 1 {
		t.Errorf("%d were stored, with %+v", len(found), c.Stats())
	}
}

func TestClosingGivesUpWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, spacetest.New(), collector.Config{})
		logUnit(t.Context(), c, activity.Activity{Type: activity.LogMessage})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := c.Close(ctx); !errors.Is(err, activity.ErrNoStore) {
			t.Errorf("got %v, want ErrNoStore", err)
		}
		if logUnit(t.Context(), c, activity.Activity{Type: activity.LogMessage}); c.Stats().Dropped != 2 {
			t.Errorf("got %+v, want 2 dropped", c.Stats())
		}
	})
}

func TestItCanBeSwitchedOffAndOn(t *testing.T) {
	s := newSpace(t)
	c := start(t, s, collector.Config{Off: true})
	for _, step := range []struct {
		on   bool
		want int
	}{{false, 0}, {true, 2}, {false, 2}} {
		c.SetEnabled(step.on)
		if serve(t.Context(), c.Middleware(nothing), "/", ""); len(collected(t, s, c)) != step.want {
			t.Errorf("%+v: got %+v", step, c.Stats())
		}
	}
}

func TestAPolicyThatCannotBeEvaluatedDeniesEvenWhileOff(t *testing.T) {
	down := space.Func(func(context.Context, space.Command) (space.Reply, error) { return space.Reply{}, space.ErrUnavailable })
	c := start(t, down, collector.Config{Off: true, Policies: &policy.Checker{Space: down}})
	w := serve(t.Context(), c.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was served") })), "/", "")
	if w.Code != http.StatusServiceUnavailable {
		t.Errorf("the status is %d", w.Code)
	}
}

// BenchmarkMiddleware includes encoding in the background, up to the space's
// door: run it with -cpu 1 to count all of that against the request.
func BenchmarkMiddleware(b *testing.B) {
	s := newSpace(b)
	c := start(b, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if cmd.ReadOnly() {
			return s.Do(ctx, cmd)
		}
		return space.Reply{Results: make([]space.Result, len(cmd.Ops))}, nil
	}), collector.Config{Service: "orders"})
	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", nothing)
	for name, h := range map[string]http.Handler{"bare": mux, "collected": c.Middleware(mux)} {
		b.Run(name, func(b *testing.B) {
			r, w := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/orders/17", nil), httptest.NewRecorder()
			for i := 0; b.Loop(); i++ {
				if h.ServeHTTP(w, r); i%5000 == 0 {
					_ = c.Flush(b.Context()) // so that none is dropped, which would be cheaper
				}
			}
			if dropped := c.Stats().Dropped; dropped > 0 {
				b.Fatalf("%d activities were dropped", dropped)
			}
		})
	}
}
