// Package turns bounds how many costly HTTP requests a node serves at a time.
package turns

import (
	"context"
	"net/http"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// Patience is how long a request waits for its turn.
	Patience = 30 * time.Second
	// Length is how long a turn may last.
	Length = 5 * time.Minute
)

// A Line lets requests through in the order of their arrival, a few at a time.
// It is safe for concurrent use.
type Line struct {
	what    string
	serving chan struct{}
}

// NewLine returns a line that serves n requests at a time. What names them in
// the plural, for a refusal.
func NewLine(n int, what string) *Line { return &Line{what, make(chan struct{}, n)} }

// Serve waits for a turn, and calls serve in it. That should also write the
// response, since a result takes memory until it is sent. When the turn is
// over, its context ends and writes to w fail.
func (l *Line) Serve(ctx context.Context, w http.ResponseWriter, serve func(context.Context)) error {
	select {
	case l.serving <- struct{}{}:
		defer func() { <-l.serving }()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(Patience):
		return space.ErrUnavailable.Errorf("this node serves %d %s at a time, and none was free for %s; try again, or ask another node", cap(l.serving), l.what, Patience)
	}
	end := time.Now().Add(Length)
	_ = http.NewResponseController(w).SetWriteDeadline(end) // it fails only if there is no connection to wait for
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	serve(ctx)
	return nil
}
