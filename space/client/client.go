// Package client connects to a space that a cluster serves.
//
// A Client keeps one connection, to the leader, for all its callers. When that
// is lost it finds the new leader and sends the unanswered commands again; the
// space applies each once.
package client

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// DefaultPatience is how long a call waits for a leader.
const DefaultPatience = 10 * time.Second

// farewell is how long a cancelled call, or Close, waits for the leader's word.
const farewell = 2 * time.Second

// A Config says how to reach a space.
type Config struct {
	URL URL
	// Patience is how long a call waits for a leader. Zero is DefaultPatience.
	Patience time.Duration
	// Connect replaces URL.Connect.
	Connect func(ctx context.Context, address string) (net.Conn, error)
}

// A Client is a space.Space. It is safe for concurrent use.
type Client struct {
	config    Config
	stop      context.CancelFunc
	stopped   chan struct{}
	connected chan struct{} // closed at the first connection
	// spareCalls is not global, since a channel cannot leave its synctest bubble.
	spareCalls sync.Pool

	mu        sync.Mutex
	link      *wire.Link // nil while there is no leader
	leader    string
	addresses []string
	session   uint64
	calls     map[uint64]*call
	lastSeq   uint64
	confirmed []uint64 // answers that the space may now forget
	obstacle  error    // why the last attempt to connect failed
	failure   *space.Error
}

// Dial connects to the space at a URL, waiting for a leader.
func Dial(ctx context.Context, url string) (*Client, error) {
	parsed, err := ParseURL(url)
	if err != nil {
		return nil, err
	}
	c := New(Config{URL: parsed})
	if err := c.Await(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// New returns a client that connects in the background.
func New(config Config) *Client {
	config.Patience = cmp.Or(config.Patience, DefaultPatience)
	if config.Connect == nil {
		config.Connect = config.URL.Connect
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{
		config: config, stop: stop, stopped: make(chan struct{}), connected: make(chan struct{}),
		addresses: slices.Clone(config.URL.Addresses), calls: map[uint64]*call{},
	}
	go c.stayConnected(ctx)
	return c
}

// Await waits for the client's first connection.
func (c *Client) Await(ctx context.Context) error {
	select {
	case <-c.connected:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.stopped:
	case <-time.After(c.config.Patience):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.failure, c.errNoLeader())
}

// URL returns the URL with all known addresses, the latest leader's first.
func (c *Client) URL() URL {
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.config.URL
	u.Addresses = withFirst(c.leader, c.addresses)
	return u
}

// Do implements space.Space.
func (c *Client) Do(ctx context.Context, cmd space.Command) (space.Reply, error) {
	if err := cmp.Or(ctx.Err(), cmd.Validate()); err != nil {
		return space.Reply{}, err
	}
	pending, err := c.start(cmd)
	if err != nil {
		return space.Reply{}, err
	}
	select {
	case response := <-pending.answer:
		c.recycle(pending)
		return outcome(response)
	case <-ctx.Done():
	}
	response, answered := c.interrupt(pending.request.Seq, pending, cmd.Wait > 0)
	if !answered || response.Err == nil && cmd.Wait > 0 && len(cmd.Ops) == 1 && len(response.Reply.Last().Entries) == 0 {
		return space.Reply{}, ctx.Err()
	}
	return outcome(response)
}

func outcome(response wire.Response) (space.Reply, error) {
	if response.Err != nil {
		return space.Reply{}, response.Err
	}
	return response.Reply, nil
}

// start sends a command. Encoding it does not hold up other callers.
func (c *Client) start(cmd space.Command) (*call, error) {
	pending := c.newCall()
	req := &pending.request
	pending.logged = !cmd.ReadOnly()
	c.mu.Lock()
	c.lastSeq++
	if req.Seq = c.lastSeq; pending.logged {
		rest := max(len(c.confirmed)-wire.MaxConfirmed, 0)
		req.Confirmed, c.confirmed = append(req.Confirmed, c.confirmed[rest:]...), c.confirmed[:rest]
	}
	c.mu.Unlock()

	req.Command = cmd
	pending.addFrame(req)
	req.Command = space.Command{}

	c.mu.Lock()
	defer c.mu.Unlock()
	if len(pending.frames) > space.MaxCommandSize {
		c.confirmed = append(c.confirmed, req.Confirmed...)
		return nil, space.ErrTooLarge.Errorf("a command of %d bytes is over the limit of 16 MiB", len(pending.frames))
	} else if c.failure != nil {
		return nil, space.AsError(c.failure)
	}
	c.enqueue(req.Seq, pending)
	return pending, nil
}

func (c *Client) enqueue(seq uint64, pending *call) {
	if c.calls[seq] = pending; c.link == nil {
		pending.since = time.Now()
		return
	}
	pending.sent = true
	c.link.SendFrames(pending.frames)
}

// interrupt ends a call whose context has ended, and learns its outcome if the
// leader answers promptly. Nothing depends on the outcome of a mere query.
func (c *Client) interrupt(seq uint64, pending *call, waits bool) (_ wire.Response, answered bool) {
	c.mu.Lock()
	linked := c.link != nil
	if linked && waits && c.calls[seq] != nil {
		frame := wire.AppendFrame(nil, &wire.Request{Kind: wire.Interrupt, Seq: seq})
		pending.frames = append(pending.frames, frame...)
		c.link.SendFrames(frame)
	}
	c.mu.Unlock()
	if linked && pending.logged {
		select {
		case response := <-pending.answer:
			return response, true
		case <-time.After(farewell):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls[seq] == nil {
		return <-pending.answer, true
	}
	c.abandon(seq, pending)
	return wire.Response{}, false
}

// abandon forgets a call. If the space may have seen it, the client goes on
// asking for what it took to be put back, until a later request is answered.
func (c *Client) abandon(seq uint64, pending *call) {
	c.confirmed = append(c.confirmed, pending.request.Confirmed...) // which may not have arrived
	if delete(c.calls, seq); !pending.sent || !pending.logged {
		return
	}
	c.lastSeq++
	notice := &call{logged: true}
	notice.addFrame(&wire.Request{Kind: wire.Abandon, Seq: seq})
	notice.addFrame(&wire.Request{Seq: c.lastSeq, Confirmed: []uint64{seq}, Command: space.Command{Ops: []space.Op{space.TickOp{}}}})
	c.enqueue(c.lastSeq, notice)
}

// finish answers a call, which its caller may then reuse at once.
func (c *Client) finish(response wire.Response) {
	pending := c.calls[response.Seq]
	if pending == nil {
		return
	}
	if delete(c.calls, response.Seq); pending.logged {
		c.confirmed = append(c.confirmed, response.Seq)
	}
	if pending.answer != nil {
		pending.answer <- response
	}
}

// Close ends the client's session, and with it its ephemeral entries and
// subscriptions. Calls in progress fail.
func (c *Client) Close() {
	c.mu.Lock()
	link := c.link
	c.failure = cmp.Or(c.failure, space.ErrUnavailable.Errorf("the client is closed"))
	c.mu.Unlock()
	if link != nil {
		link.Send(&wire.Request{Kind: wire.Close})
		select {
		case <-c.stopped:
		case <-time.After(farewell):
		}
	}
	c.stop()
	<-c.stopped
}
