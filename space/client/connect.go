package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const (
	// silence is how long a node may say nothing before another is tried.
	silence      = 3 * wire.PingInterval
	firstBackoff = 5 * time.Millisecond
	maxBackoff   = 100 * time.Millisecond
	maxGreeting  = 1 << 20
)

// stayConnected runs until the client is closed or refused for good.
func (c *Client) stayConnected(ctx context.Context) {
	defer close(c.stopped)
	backoff, announced := firstBackoff, false
	for c.tend() {
		link := c.findLeader(ctx)
		if link == nil {
			select {
			case <-ctx.Done():
			case <-time.After(backoff):
			}
			backoff = min(2*backoff, maxBackoff)
			continue
		}
		if !announced {
			close(c.connected)
		}
		backoff, announced = firstBackoff, true
		c.receive(ctx, link)
	}
}

// tend fails the calls that can wait no longer, and reports whether the client
// goes on.
func (c *Client) tend() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for seq, pending := range c.calls {
		if c.failure != nil {
			c.finish(wire.Response{Seq: seq, Err: space.AsError(c.failure)})
		} else if pending.answer != nil && time.Since(pending.since) >= c.config.Patience {
			c.abandon(seq, pending)
			pending.answer <- wire.Response{Err: c.errNoLeader()}
		}
	}
	return c.failure == nil
}

func (c *Client) errNoLeader() *space.Error {
	return space.ErrUnavailable.Errorf("cannot reach the space at %s: %v; is `space serve` running, on a majority of the nodes?",
		strings.Join(c.addresses, ", "), cmp.Or(c.obstacle, errors.New("no answer")))
}

func withFirst(first string, addresses []string) []string {
	rest := slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return a == first })
	if first == "" {
		return rest
	}
	return append([]string{first}, rest...)
}

// findLeader tries each node once, following redirects first. The latest
// leader comes last, since it is the one that was just lost.
func (c *Client) findLeader(ctx context.Context) *wire.Link {
	untried := c.URL().Addresses
	if c.leader != "" {
		untried = append(untried[1:], untried[0])
	}
	tried, refused := round{}, false
	for len(untried) > 0 && ctx.Err() == nil {
		address := untried[0]
		link, result := c.open(ctx, address)
		if link != nil {
			return link
		}
		untried, tried[address] = untried[1:], result
		if _, known := tried[result.Leader]; result.Leader != "" && !known {
			untried = withFirst(result.Leader, untried)
		}
		c.mu.Lock()
		if result.refuses() || !refused { // a refusal says the most
			c.obstacle, refused = result.err, result.refuses()
		}
		// With a pinned authority, only the client's own cluster gets to greet it.
		if ours := c.config.URL.CA != "" && result.Leads; ours && result.refuses() || len(untried) == 0 && tried.hopeless() {
			c.failure, untried = cmp.Or(c.failure, space.AsError(c.obstacle)), nil
		}
		c.mu.Unlock()
	}
	return nil
}

// open attaches to a node if it leads.
func (c *Client) open(ctx context.Context, address string) (*wire.Link, attempt) {
	dialing, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	conn, err := c.config.Connect(dialing, address)
	if err != nil {
		return nil, attempt{err: err}
	}
	link := wire.NewLink(conn, silence, wire.ClientStream)
	defer context.AfterFunc(ctx, link.Close)()
	var result attempt
	session, err := c.greet(link, address, &result.Greeting)
	// A stale address may serve another cluster, whose members are not to be tried.
	if err == nil || c.config.URL.CA != "" {
		c.learn(result.Members)
	}
	if result.err = err; err != nil {
		link.Close()
		return nil, result
	}
	c.resume(link, address, session)
	return link, result
}

// greet asks a node for a session.
func (c *Client) greet(link *wire.Link, address string, greeting *wire.Greeting) (session uint64, _ error) {
	link.Send(&wire.Hello{Version: wire.Version, Token: c.config.URL.Token, Session: c.session})
	if _, err := link.Receive(maxGreeting, greeting); err != nil {
		*greeting = wire.Greeting{}
		return 0, fmt.Errorf("%s did not answer as a node does (%s)", address, err.Error())
	} else if greeting.Err != nil {
		return 0, greeting.Err
	} else if !greeting.Leads {
		return 0, errors.New("the cluster has no leader")
	}
	var grant wire.Response
	if _, err := link.Receive(maxGreeting, &grant); err != nil {
		return 0, fmt.Errorf("%s stopped leading (%s)", address, err.Error())
	} else if grant.Err != nil {
		return 0, grant.Err
	}
	return grant.Session, nil
}

func (c *Client) learn(members []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(members) > 0 {
		c.addresses = slices.Clone(c.config.URL.Addresses)
	}
	for _, member := range members {
		if !slices.Contains(c.addresses, member) {
			c.addresses = append(c.addresses, member)
		}
	}
}

// resume sends the unanswered calls over a new link.
func (c *Client) resume(link *wire.Link, address string, session uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link, c.leader = link, address
	for _, seq := range slices.Sorted(maps.Keys(c.calls)) {
		if pending := c.calls[seq]; session != c.session && pending.sent && pending.logged {
			c.finish(wire.Response{Seq: seq, Err: space.ErrUnavailable.Errorf("the client was out of touch for so long that the command's outcome is no longer known")})
		} else {
			c.enqueue(seq, pending)
		}
	}
	c.session = session
}

// receive hands out responses until the link ends.
func (c *Client) receive(ctx context.Context, link *wire.Link) {
	defer context.AfterFunc(ctx, link.Close)()
	var response wire.Response
	for {
		response = wire.Response{}
		if data, err := link.Receive(2*space.MaxCommandSize, &response); data == nil || response.Seq == 0 {
			break
		} else if err != nil { // asking again would bring the same answer
			response = wire.Response{Seq: response.Seq, Err: space.ErrUnavailable.Errorf("the node's answer cannot be read: %v", err)}
		}
		c.mu.Lock()
		c.finish(response)
		c.mu.Unlock()
	}
	link.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link = nil; response.Err != nil && response.Err.Code == space.ErrUnauthenticated {
		c.failure = cmp.Or(c.failure, response.Err)
	}
	for _, pending := range c.calls {
		pending.since = time.Now()
	}
}
