package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A scriptedLeader serves clients in memory. Its tests run in synctest bubbles,
// which also fail them if a goroutine outlives Close.
type scriptedLeader struct {
	// answer returns the response to a command, or nil for none.
	answer func(*wire.Request) wire.Message
	down   atomic.Bool
	latest atomic.Pointer[wire.Link]
}

func (l *scriptedLeader) dial(t *testing.T) *client.Client {
	c := client.New(client.Config{URL: client.URL{Addresses: []string{"leader"}}, Connect: func(context.Context, string) (net.Conn, error) {
		if l.down.Load() {
			return nil, errors.New("down")
		}
		near, far := net.Pipe()
		go l.serve(far)
		return near, nil
	}})
	t.Cleanup(c.Close)
	if err := c.Await(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}

func (l *scriptedLeader) serve(conn net.Conn) {
	link := wire.NewLink(conn, time.Minute)
	defer link.Close()
	l.latest.Store(link)
	if _, err := io.CopyN(io.Discard, conn, 1); err != nil {
		return
	} else if _, err := link.Receive(1000, new(wire.Hello)); err != nil {
		return
	}
	link.Send(&wire.Greeting{Leads: true})
	link.Send(&wire.Response{Session: 1})
	for {
		var req wire.Request
		if _, err := link.Receive(1000, &req); err != nil || req.Kind == wire.Close {
			return
		} else if m := l.answer(&req); m != nil {
			link.Send(m)
		}
	}
}

type cutShort struct{ seq uint64 }

func (m cutShort) Code(c *wire.Coder) { wire.Uint(c, &m.seq) }

func TestAnUnreadableAnswerFailsItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := scriptedLeader{answer: func(req *wire.Request) wire.Message { return cutShort{req.Seq} }}
		if _, err := space.Do(t.Context(), leader.dial(t), space.TickOp{}); !errors.Is(err, space.ErrUnavailable) || !strings.Contains(err.Error(), "cannot be read") {
			t.Errorf("the call gave %v", err)
		}
	})
}

func TestAQueryEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := scriptedLeader{answer: func(*wire.Request) wire.Message { return nil }}
		c, start := leader.dial(t), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := space.Count[Job](ctx, c); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("the count gave %v after %v", err, time.Since(start))
		}
	})
}

func TestConfirmationsOutliveACallThatWasNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var confirmed []uint64
		leader := scriptedLeader{answer: func(req *wire.Request) wire.Message {
			confirmed = append(confirmed, req.Confirmed...)
			return &wire.Response{Seq: req.Seq}
		}}
		c := leader.dial(t)
		for _, down := range []bool{false, true, false} {
			if leader.down.Store(down); down {
				leader.latest.Load().Close()
				synctest.Wait()
			}
			if _, err := space.Do(t.Context(), c, space.TickOp{}); (err != nil) != down {
				t.Fatalf("with the leader down: %t, the call gave %v", down, err)
			}
		}
		if !slices.Equal(confirmed, []uint64{1}) {
			t.Errorf("the client confirmed %v", confirmed)
		}
	})
}
