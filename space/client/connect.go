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
	tried := map[string]bool{}
	for len(untried) > 0 && ctx.Err() == nil {
		address := untried[0]
		untried, tried[address] = untried[1:], true
		link, redirect, err := c.open(ctx, address)
		if link != nil {
			return link
		}
		c.mu.Lock()
		c.obstacle = err
		if errors.Is(err, space.ErrUnauthenticated) || errors.Is(err, space.ErrInvalid) {
			c.failure, untried = cmp.Or(c.failure, space.AsError(err)), nil
		} else if redirect != "" && !tried[redirect] {
			untried = withFirst(redirect, untried)
		}
		c.mu.Unlock()
	}
	return nil
}

// open attaches to a node if it leads. Otherwise it returns the leader's
// address, if the node knows it.
func (c *Client) open(ctx context.Context, address string) (_ *wire.Link, redirect string, err error) {
	dialing, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	conn, err := c.config.Connect(dialing, address)
	if err != nil {
		return nil, "", err
	}
	link := wire.NewLink(conn, silence, wire.ClientStream)
	defer context.AfterFunc(ctx, link.Close)()
	defer func() {
		if err != nil {
			link.Close()
		}
	}()
	link.Send(&wire.Hello{Version: wire.Version, Token: c.config.URL.Token, Session: c.session})
	var greeting wire.Greeting
	if _, err := link.Receive(maxGreeting, &greeting); err != nil {
		return nil, "", fmt.Errorf("%s did not answer as a node does (%s)", address, err.Error())
	} else if greeting.Err != nil {
		return nil, "", greeting.Err
	}
	c.learn(greeting.Members)
	if !greeting.Leads {
		return nil, greeting.Leader, errors.New("the cluster has no leader")
	}
	var grant wire.Response
	if _, err := link.Receive(maxGreeting, &grant); err != nil {
		return nil, "", fmt.Errorf("%s stopped leading (%s)", address, err.Error())
	} else if grant.Err != nil {
		return nil, "", grant.Err
	}
	c.resume(link, address, grant.Session)
	return link, "", nil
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
