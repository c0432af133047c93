//go:build unix

package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A load is the callers of one round. They finish every call that they begin,
// so each outcome is known.
type load struct {
	rig     *rig
	round   int
	stopped atomic.Bool
	callers sync.WaitGroup
	clients []*client.Client
	calls   atomic.Int64
}

// repeat has a new client call step, with pauses, until the load stops.
func (l *load) repeat(pause time.Duration, step func(*caller)) {
	c := l.newCaller(client.Config{URL: l.rig.url(l.rig.nodes...), Patience: clustertest.Patience}, nil)
	l.callers.Go(func() {
		for ; !l.stopped.Load(); time.Sleep(pause) {
			step(c)
		}
	})
}

func (l *load) newCaller(config client.Config, allowed func(address string) bool) *caller {
	config.Connect = func(ctx context.Context, address string) (net.Conn, error) {
		if allowed != nil && !allowed(address) {
			return nil, errors.New("this client keeps to one node")
		}
		conn, err := config.URL.Connect(ctx, address)
		return flakyConn{conn}, err
	}
	id := len(l.clients)
	l.clients = append(l.clients, client.New(config))
	return &caller{load: l, id: id, client: l.clients[id], dice: rand.New(rand.NewPCG(*seed, uint64(l.round<<16+id)))}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
	for _, c := range l.clients {
		l.callers.Go(c.Close)
	}
	l.callers.Wait()
}

// A flakyConn now and then breaks just as an answer arrives, so that the client
// sends again what has already been applied.
type flakyConn struct{ net.Conn }

func (c flakyConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if err == nil && rand.N(40) == 0 {
		return 0, errors.New("a broken connection")
	}
	return n, err
}

// A caller is one client, which makes one call at a time.
type caller struct {
	load   *load
	id     int
	client *client.Client
	dice   *rand.Rand
	clock  space.Instant
}

// do returns false if the command was refused for lack of room, or with one of
// the expected codes. Any other error fails the test.
func (c *caller) do(cmd space.Command, expected ...space.Code) (space.Reply, bool) {
	t := c.load.rig.t
	reply, err := c.client.Do(t.Context(), cmd)
	if err == nil {
		if c.load.calls.Add(1); reply.Clock < c.clock && cmd.Wait == 0 {
			t.Errorf("time ran back from %d to %d", c.clock, reply.Clock)
		}
		c.clock = reply.Clock
		return reply, true
	}
	for _, code := range append(expected, space.ErrFull) {
		if errors.Is(err, code) {
			return reply, false
		}
	}
	if t.Context().Err() == nil {
		t.Errorf("a client got an error for %T: %v", cmd.Ops[0], err)
	}
	c.load.stopped.Store(true)
	return reply, false
}

func command(ops ...space.Op) space.Command { return space.Command{Ops: ops} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func claimOf(e space.Entry) space.Claim { return space.Claim{ID: e.ID, Fence: e.Fence} }

func valuesOf[T any](entries []space.Entry) (values []T) {
	for _, item := range must(space.Items[T](entries)) {
		values = append(values, item.Value)
	}
	return values
}

// drain takes all that a template matches.
func (r *rig) drain(s space.Space, template space.Template) (entries []space.Entry) {
	r.t.Helper()
	for {
		reply, err := space.Do(r.t.Context(), s, space.TakeOp{Search: space.Find(template, 2000)})
		r.check(err)
		if len(reply.Last().Entries) == 0 {
			return entries
		}
		entries = append(entries, reply.Last().Entries...)
	}
}
