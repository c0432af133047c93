package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// keepAlive is how often a stream shows proxies that it is in use.
const keepAlive = 15 * time.Second

// A serverEvent is one server-sent event. ID and Name are optional, and must
// not hold line breaks.
type serverEvent struct {
	ID, Name string
	// Data is sent as JSON.
	Data any
}

// eventStreamResponses documents an operation that answers with streamEvents.
func eventStreamResponses(description string) map[string]*huma.Response {
	return map[string]*huma.Response{"200": {
		Description: description,
		Content:     map[string]*huma.MediaType{"text/event-stream": {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
}

// streamEvents answers with the events that produce sends, until it returns.
// Its context ends when the caller leaves, or its token is revoked. Its error
// is sent as a last event, named "error", whose data is a problem.
func streamEvents(produce func(ctx context.Context, send func(...serverEvent) error) error) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		_, w := humago.Unwrap(hc)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		stream := &eventStream{w: w}
		if stream.send() != nil {
			return
		}
		ctx, stop := context.WithCancel(hc.Context())
		var pings sync.WaitGroup
		pings.Go(func() { stream.ping(ctx) })
		defer pings.Wait()
		defer stop()
		if err := produce(ctx, stream.send); err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			_ = stream.send(serverEvent{Name: "error", Data: refuse(err)}) // the caller may have gone
		}
	}}
}

type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (s *eventStream) send(events ...serverEvent) error {
	var text bytes.Buffer
	for _, e := range events {
		if e.ID != "" {
			fmt.Fprintf(&text, "id: %s\n", e.ID)
		}
		if e.Name != "" {
			fmt.Fprintf(&text, "event: %s\n", e.Name)
		}
		text.WriteString("data: ")
		if err := huma.DefaultJSONFormat.Marshal(&text, e.Data); err != nil { // one line, with its break
			return err
		}
		text.WriteByte('\n')
	}
	return s.write(text.Bytes())
}

func (s *eventStream) ping(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepAlive):
			_ = s.write([]byte(":\n\n")) // a failure ends ctx
		}
	}
}

// write needs no deadline: the node's port cuts off a reader that stalls.
func (s *eventStream) write(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
