package collector

import (
	"cmp"
	"net/http"

	"github.com/tuplegrid/tuplegrid/governance/activity"
)

// A Transport records each request as a RequestSent and a ResponseReceived, in
// the unit of the request's context or else in one of their own. It passes the
// trace on in the traceparent header.
type Transport struct {
	Collector *Collector
	// Base defaults to http.DefaultTransport.
	Base http.RoundTripper
	// Service names what is called. The default is the URL's host.
	Service string
	// Operation names a request. The default is its method alone, since a path
	// may hold a secret. In traces and graphs, the server's own names win.
	Operation func(*http.Request) string
}

// Client returns an HTTP client whose requests are recorded as calls to service,
// which may be empty as in Transport.
func (c *Collector) Client(service string) *http.Client {
	return &http.Client{Transport: &Transport{Collector: c, Service: service}}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	u := unitOf(r.Context())
	if u == nil || u.collector != t.Collector {
		u = t.Collector.childUnit(r.Context())
		defer u.end()
	}
	// A tracer's own span for this request is kept. The one that a proxy has
	// copied from the request that it serves is not.
	trace, traced := traceOf(r.Header)
	if !traced || trace.span == u.trace.span {
		trace, r = u.trace, r.Clone(r.Context())
		if trace.span = randomID(1); r.Header == nil {
			r.Header = http.Header{}
		}
		trace.write(r.Header)
	}
	request := activity.Activity{
		Type: activity.RequestSent, ServiceType: cmp.Or(t.Service, r.URL.Host), Operation: cmp.Or(r.Method, http.MethodGet),
		Context: []activity.Context{{Type: activity.Message, Value: trace.span}, u.conversation()},
	}
	if t.Operation != nil {
		request.Operation = t.Operation(r)
	}
	u.add(&request)
	response, err := cmp.Or(t.Base, http.DefaultTransport).RoundTrip(r)
	reply := replyTo(&request, activity.ResponseReceived)
	if reply.Fault = "no response"; err == nil { // the error's text may hold the URL
		reply.Fault = faultOf(response.StatusCode)
	}
	u.add(&reply)
	return response, err
}
