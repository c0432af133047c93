package collector

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
)

// Middleware records each request that next serves as a unit, which begins with
// a RequestReceived and ends with a ResponseSent. A status of 400 or more, or a
// panic, is the response's Fault.
func (c *Collector) Middleware(next http.Handler) http.Handler {
	mux, _ := next.(*http.ServeMux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trace, continued := traceOf(r.Header)
		if !continued {
			trace = newTrace()
		}
		u := c.newUnit(trace)
		r = r.WithContext(context.WithValue(r.Context(), unitKey{}, u))
		if !u.recording && c.config.Policies == nil {
			next.ServeHTTP(w, r)
			return
		}
		request := c.received(r, u, mux)
		u.add(&request)
		response := &recorder{ResponseWriter: w, room: c.config.Bodies}
		fault := "panic"
		defer func() { u.respond(&request, fault, text(response.body)) }()
		if c.admits(response, r, &request) {
			next.ServeHTTP(response, r)
		}
		fault = faultOf(response.status)
	})
}

func (c *Collector) received(r *http.Request, u *unit, mux *http.ServeMux) activity.Activity {
	a := activity.Activity{
		Type: activity.RequestReceived, Timestamp: time.Now().UnixMilli(), ServiceType: c.config.Service, Operation: c.operation(r, mux),
		Context: []activity.Context{{Type: activity.Message, Value: u.trace.span}, u.conversation()},
	}
	if c.config.Principal != nil {
		a.Principal = c.config.Principal(r)
	}
	if len(c.config.Headers) > 0 || c.config.Extract != nil {
		a.Properties = make(map[string]string, len(c.config.Headers))
	}
	for name, header := range c.config.Headers {
		if value := r.Header.Get(header); value != "" {
			a.Properties[name] = value
		}
	}
	if c.config.Bodies > 0 && r.Body != nil {
		start, _ := io.ReadAll(io.LimitReader(r.Body, int64(c.config.Bodies))) // the handler meets the same error
		a.Content, r.Body = text(start), replayedBody{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	}
	if c.config.Extract != nil {
		c.config.Extract(r, &a)
	}
	return a
}

type replayedBody struct {
	io.Reader
	io.Closer
}

func text(body []byte) string { return strings.ToValidUTF8(string(body), "\uFFFD") }

func (c *Collector) operation(r *http.Request, mux *http.ServeMux) string {
	switch {
	case c.config.Operation != nil:
		return c.config.Operation(r)
	case mux != nil:
		// Paths that nothing serves would be endlessly many operations.
		_, pattern := mux.Handler(r)
		return cmp.Or(pattern, "no route")
	case r.Pattern != "":
		return r.Pattern
	default:
		return r.Method // the path may hold an id or a secret
	}
}

// admits checks the policies, and answers a request that they deny.
func (c *Collector) admits(w http.ResponseWriter, r *http.Request, request *activity.Activity) bool {
	if c.config.Policies == nil {
		return true
	}
	decision := c.config.Policies.Check(r.Context(), request.Type, request.Fields())
	switch {
	case decision.Allowed:
		return true
	case decision.Err != nil:
		c.config.Log.Warn("a request was denied, since a policy could not be evaluated", "service", c.config.Service, "policy", decision.Policy, "error", decision.Err)
		http.Error(w, "the request could not be checked", http.StatusServiceUnavailable)
	case decision.Limited:
		http.Error(w, decision.Message, http.StatusTooManyRequests)
	default:
		http.Error(w, decision.Message, http.StatusForbidden)
	}
	SetProperty(r.Context(), "deniedBy", decision.Policy)
	return false
}

// respond ends the unit with the response to its request.
func (u *unit) respond(request *activity.Activity, fault, content string) {
	response := replyTo(request, activity.ResponseSent)
	u.mu.Lock()
	response.Fault, response.Content, response.Context = fault, content, append(response.Context, u.contexts...)
	if u.properties != nil {
		response.Properties = make(map[string]string, len(request.Properties)+len(u.properties))
		maps.Copy(response.Properties, request.Properties)
		maps.Copy(response.Properties, u.properties)
	}
	u.mu.Unlock()
	u.add(&response)
	u.end()
}

// replyTo returns a response that says all that its request does, so that a rule
// or a collection needs only the one.
func replyTo(request *activity.Activity, typeName string) activity.Activity {
	return activity.Activity{
		Type: typeName, ServiceType: request.ServiceType, Interface: request.Interface, Operation: request.Operation, Internal: request.Internal,
		Principal: request.Principal, Properties: request.Properties, ReplyToID: request.MessageID(),
		Context: slices.DeleteFunc(slices.Clone(request.Context), func(c activity.Context) bool { return c.Type == activity.Message || c.Type == activity.Link }),
	}
}

func faultOf(status int) string {
	if status < http.StatusBadRequest {
		return ""
	}
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}

// A recorder notes a response's status, and the start of its body.
type recorder struct {
	http.ResponseWriter
	status int
	body   []byte
	room   int
}

func (r *recorder) WriteHeader(status int) {
	if r.status < http.StatusOK { // informational responses precede the final one
		r.status = status
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.status = max(r.status, http.StatusOK)
	r.body = append(r.body, p[:min(len(p), max(r.room-len(r.body), 0))]...)
	return r.ResponseWriter.Write(p)
}

// ReadFrom keeps the server's own way of sending files.
func (r *recorder) ReadFrom(source io.Reader) (int64, error) {
	if len(r.body) < r.room {
		return io.Copy(struct{ io.Writer }{r}, source)
	}
	r.status = max(r.status, http.StatusOK)
	return io.Copy(r.ResponseWriter, source)
}

// Unwrap serves http.ResponseController.
func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// Flush implements http.Flusher.
func (r *recorder) Flush() { _ = r.FlushError() }

// FlushError serves http.ResponseController.
func (r *recorder) FlushError() error { return http.NewResponseController(r.ResponseWriter).Flush() }

// Hijack implements http.Hijacker.
func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(r.ResponseWriter).Hijack()
}
