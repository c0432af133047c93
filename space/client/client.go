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

// A call is a request that has not been answered.
type call struct {
	frames   *[]byte            // from frameBuffers
	answer   chan wire.Response // nil if nobody waits for it
	confirms []uint64           // the earlier answers that its request confirms
	logged   bool
	sent     bool
	// since is when it began to wait for a leader.
	since time.Time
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
	seq, pending, err := c.start(cmd)
	if err != nil {
		return space.Reply{}, err
	}
	select {
	case response := <-pending.answer:
		return outcome(response)
	case <-ctx.Done():
	}
	response, answered := c.interrupt(seq, pending, cmd.Wait > 0)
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

// frameBuffers keeps none over maxPooledFrames, or small calls would keep the
// memory of one large call in use for ever.
var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

const maxPooledFrames = 1 << 20

func framesOf(requests ...*wire.Request) *[]byte {
	frames, _ := frameBuffers.Get().(*[]byte)
	*frames = (*frames)[:0]
	for _, req := range requests {
		*frames = wire.AppendFrame(*frames, req)
	}
	return frames
}

// start sends a command. Encoding it does not hold up other callers.
func (c *Client) start(cmd space.Command) (uint64, *call, error) {
	pending := &call{answer: make(chan wire.Response, 1), logged: !cmd.ReadOnly()}
	req := wire.Request{Command: cmd}
	c.mu.Lock()
	c.lastSeq++
	if req.Seq = c.lastSeq; pending.logged {
		n := min(len(c.confirmed), wire.MaxConfirmed)
		req.Confirmed, c.confirmed = c.confirmed[:n:n], c.confirmed[n:]
	}
	c.mu.Unlock()

	pending.frames, pending.confirms = framesOf(&req), req.Confirmed

	c.mu.Lock()
	defer c.mu.Unlock()
	if len(*pending.frames) > space.MaxCommandSize {
		c.confirmed = append(c.confirmed, req.Confirmed...)
		return 0, nil, space.ErrTooLarge.Errorf("a command of %d bytes is over the limit of 16 MiB", len(*pending.frames))
	} else if c.failure != nil {
		return 0, nil, space.AsError(c.failure)
	}
	c.enqueue(req.Seq, pending)
	return req.Seq, pending, nil
}

func (c *Client) enqueue(seq uint64, pending *call) {
	if c.calls[seq] = pending; c.link == nil {
		pending.since = time.Now()
		return
	}
	pending.sent = true
	c.link.SendFrames(*pending.frames)
}

// interrupt ends a call whose context has ended, and learns its outcome if the
// leader answers promptly. Nothing depends on the outcome of a mere query.
func (c *Client) interrupt(seq uint64, pending *call, waits bool) (_ wire.Response, answered bool) {
	c.mu.Lock()
	linked := c.link != nil
	if linked && waits && c.calls[seq] != nil {
		frame := wire.AppendFrame(nil, &wire.Request{Kind: wire.Interrupt, Seq: seq})
		*pending.frames = append(*pending.frames, frame...)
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
	c.confirmed = append(c.confirmed, pending.confirms...) // which may not have arrived
	if delete(c.calls, seq); !pending.sent || !pending.logged {
		return
	}
	c.lastSeq++
	receipt := wire.Request{Seq: c.lastSeq, Confirmed: []uint64{seq}, Command: space.Command{Ops: []space.Op{space.TickOp{}}}}
	c.enqueue(c.lastSeq, &call{frames: framesOf(&wire.Request{Kind: wire.Abandon, Seq: seq}, &receipt), logged: true})
}

// finish answers a call.
func (c *Client) finish(response wire.Response) {
	pending := c.calls[response.Seq]
	if pending == nil {
		return
	}
	if cap(*pending.frames) <= maxPooledFrames {
		frameBuffers.Put(pending.frames)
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
