package server

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const (
	// silence is how long a client may say nothing before it counts as lost.
	silence  = 5 * time.Second
	maxHello = 4 << 10
)

// Clients serves the client protocol.
type Clients struct {
	Replica  *replica.Replica
	Identity *auth.Identity
}

// Serve serves clients until ctx ends. They are also cut off when the replica's
// term ends.
func (c *Clients) Serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var clients sync.WaitGroup
	defer clients.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		clients.Go(func() {
			link := wire.NewLink(conn, silence)
			defer context.AfterFunc(ctx, link.Close)()
			c.serve(link)
			link.Finish()
			<-link.Done()
		})
	}
}

func (c *Clients) serve(link *wire.Link) {
	var hello wire.Hello
	if data, err := link.Receive(maxHello, &hello); data == nil {
		return
	} else if err != nil || hello.Version != wire.Version {
		link.Send(&wire.Greeting{Err: space.ErrInvalid.Errorf("the client speaks protocol %d, and the node %d: upgrade the older", hello.Version, wire.Version)})
		return
	}
	term := c.Replica.Term()
	greeting := wire.Greeting{Leads: term != nil, Leader: c.Replica.Leader().Address}
	if trouble := c.Replica.Trouble(); term == nil && greeting.Leader == "" && trouble != nil {
		greeting.Err = space.ErrUnavailable.Errorf("%v", trouble)
	}
	for _, member := range c.Replica.Members() {
		greeting.Members = append(greeting.Members, member.Address)
	}
	if link.Send(&greeting); term == nil {
		return
	}
	defer context.AfterFunc(term.Context(), link.Close)()
	digest := space.Digest(hello.Token)
	if c.Identity.IsNodeToken(hello.Token) {
		digest = ""
	}
	conn, err := term.Connect(hello.Session, digest, func(response *wire.Response) {
		if link.Send(response); response.Seq == 0 && response.Session == 0 {
			link.Finish()
		}
	})
	if err != nil {
		link.Send(&wire.Response{Err: space.AsError(err)})
		return
	}
	defer conn.Close()
	relay(link, conn)
}

// relay submits a client's requests. Only valid ones reach the log, where a bad
// one would stop every replica.
func relay(link *wire.Link, conn replica.Conn) {
	defer conn.Flush()
	for {
		req := new(wire.Request)
		encoded, err := link.Receive(space.MaxCommandSize, req)
		if encoded == nil || req.Kind >= wire.Attach || req.Kind == wire.Do && req.Seq == 0 {
			return
		}
		if err == nil && req.Kind == wire.Do {
			err = req.Command.Validate()
		}
		if err == nil {
			conn.Submit(req, encoded)
		} else {
			link.Send(&wire.Response{Seq: req.Seq, Err: space.AsError(err)})
		}
		if !link.Pending() {
			conn.Flush()
		}
	}
}
