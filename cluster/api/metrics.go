package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// statusPatience bounds a scrape's wait for the workers' status.
const statusPatience = 2 * time.Second

// metricsGrant is what a token must be allowed to read, to scrape.
const metricsGrant = "space.Metrics"

// metrics are those of a node that last from one scrape to the next.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

func newMetrics(node Node) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "space_http_request_seconds", Help: "Time to answer an HTTP request, with any wait that it asked for.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
	}, []string{"operation", "status"})}
	m.registry.MustRegister(m.requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if node.Metrics != nil {
		m.registry.MustRegister(node.Metrics)
	}
	return m
}

func (m *metrics) observe(hc huma.Context, next func(huma.Context)) {
	start, answer := time.Now(), &statusRecorder{humaContext: hc, status: http.StatusOK}
	next(answer)
	m.requests.WithLabelValues(hc.Operation().Method+" "+hc.Operation().Path, strconv.Itoa(answer.status)).Observe(time.Since(start).Seconds())
}

// humaContext can be embedded, which huma.Context with its method Context cannot.
type humaContext huma.Context

type statusRecorder struct {
	humaContext
	status int
}

func (r *statusRecorder) Unwrap() huma.Context { return r.humaContext }

func (r *statusRecorder) SetStatus(status int) {
	r.status = status
	r.humaContext.SetStatus(status)
}

func (m *metrics) register(api huma.API, node Node) {
	operation := huma.Operation{Method: http.MethodGet, Path: "/metrics", OperationID: "metrics", Summary: "Return the node's figures for Prometheus"}
	huma.Register(api, operation, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		// The labels name every type, so any token will not do.
		if token := caller(ctx); !token.Grants.Admin && !slices.Contains(token.Grants.Read, "*") && !slices.Contains(token.Grants.Read, metricsGrant) {
			return nil, refuse(space.ErrDenied.Errorf("token %q lacks the grant read:%s", token.Name, metricsGrant))
		}
		scrape := prometheus.NewRegistry()
		scrape.MustRegister(metricsScrape(func(out metricsOut) { node.collect(ctx, out) }))
		return &huma.StreamResponse{Body: func(hc huma.Context) {
			r, w := humago.Unwrap(hc)
			promhttp.HandlerFor(prometheus.Gatherers{m.registry, scrape}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
		}}, nil
	})
}

func (n *Node) collect(ctx context.Context, out metricsOut) {
	out.space(n.Stats())
	raft := n.RaftStats()
	out.raft(raft, n.Ready())
	if raft["state"] == "Leader" { // so that a sum over the nodes counts each worker once
		ctx, cancel := context.WithTimeout(ctx, statusPatience)
		defer cancel()
		status, _ := grid.Status(ctx, n.System, "") // the node's own figures matter most when this fails
		out.workers(status)
	}
}

// A metricsScrape is a collector that, unlike prometheus.CollectorFunc, is not
// also run to describe itself.
type metricsScrape func(metricsOut)

func (metricsScrape) Describe(chan<- *prometheus.Desc)       {}
func (f metricsScrape) Collect(out chan<- prometheus.Metric) { f(out) }
