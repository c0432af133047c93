package wire

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A client opens a connection with the byte ClientStream and a Hello. The node
// answers with a Greeting and, if it leads, with a Response of Seq 0 that has
// the client's session. Then Requests and Responses flow, in any order. An
// empty frame is a ping, which each side sends to show that it is there.
const (
	ClientStream byte = 1
	// Version is the version of the protocol.
	Version = 1
	// PingInterval is how often each side pings.
	PingInterval = 500 * time.Millisecond
)

// A Hello opens a connection.
type Hello struct {
	Version uint32
	Token   string
	// Session is the session to resume, or 0 for a new one.
	Session uint64
}

// Code codes the message.
func (h *Hello) Code(c *Coder) {
	Uint(c, &h.Version)
	c.String(&h.Token)
	Uint(c, &h.Session)
}

// A Greeting answers a Hello.
type Greeting struct {
	// Err refuses the client.
	Err *space.Error
	// Leads is set if this node serves the client. Otherwise Leader is the
	// address to try, if one is known.
	Leads  bool
	Leader string
	// Members are the addresses of all nodes.
	Members []string
}

// Code codes the message.
func (g *Greeting) Code(c *Coder) {
	c.Error(&g.Err)
	c.Flags(&g.Leads)
	c.String(&g.Leader)
	Slice(c, &g.Members, 1024, (*Coder).String)
}

// A RequestKind says what a Request asks for.
type RequestKind uint8

// The kinds of request. Only a node may log those from Attach on.
const (
	// Do applies Command, once for each Seq of a session.
	Do RequestKind = iota
	// Interrupt ends the wait of request Seq.
	Interrupt
	// Abandon is Interrupt from a caller who has gone: what Seq took or
	// claimed returns, where that duplicates nothing.
	Abandon
	// Close ends the session.
	Close
	// Attach ties the connection to Session, or to a new one.
	Attach
	// Detach reports that the connection is lost.
	Detach
)

// A Request is a message from a client, and a record in the log.
type Request struct {
	Kind RequestKind
	Seq  uint64
	// Confirmed lists requests whose responses the client has received.
	Confirmed []uint64
	Command   space.Command
	Session   uint64
	// Digest identifies the token that attaches. It is empty for space.System.
	Digest string
}

// MaxConfirmed limits Request.Confirmed.
const MaxConfirmed = 4096

// Code codes the message.
func (r *Request) Code(c *Coder) {
	Uint(c, &r.Kind)
	Uint(c, &r.Seq)
	Slice(c, &r.Confirmed, MaxConfirmed, Uint[uint64])
	switch r.Kind {
	case Do:
		c.Command(&r.Command)
	case Attach:
		Uint(c, &r.Session)
		c.String(&r.Digest)
	case Interrupt, Abandon, Close, Detach:
	default:
		c.malformed()
	}
}

// A Response answers the request of the same Seq. With Seq 0 it concerns the
// connection: it gives the session, or else the connection ends.
type Response struct {
	Seq     uint64
	Reply   space.Reply
	Err     *space.Error
	Session uint64
}

// Code codes the message.
func (r *Response) Code(c *Coder) {
	Uint(c, &r.Seq)
	c.Reply(&r.Reply)
	c.Error(&r.Err)
	Uint(c, &r.Session)
}
