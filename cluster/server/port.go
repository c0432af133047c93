// Package server serves a node's one port: it sorts the connections by
// protocol, and runs the client protocol against a replica.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A Protocol is told by a connection's first byte, inside TLS if there is any.
type Protocol byte

// The protocols. HTTP is whatever starts with no other's byte.
const (
	HTTP   Protocol = 0
	Client          = Protocol(wire.ClientStream)
	Raft   Protocol = 2
	Gossip Protocol = 3

	tlsHandshake = 0x16
)

const handshakeTimeout = 10 * time.Second

// A Port accepts connections for all protocols. Raft and Gossip need a verified
// client certificate, and the others need TLS unless they come from loopback.
type Port struct {
	listener   net.Listener
	server     *tls.Config
	peer       func(id string) *tls.Config
	advertised address
	accepted   map[Protocol]chan net.Conn
	// clients has an element for each connection of Client or HTTP.
	clients chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// A PortConfig describes a Port.
type PortConfig struct {
	// Advertised is where others reach the port.
	Advertised string
	// Server is for accepting, and Peer for dialling the node with an ID.
	Server *tls.Config
	Peer   func(id string) *tls.Config
	// MaxConnections caps those of Client and HTTP together. Other nodes' do not
	// count, so that clients cannot crowd them out. Zero is DefaultMaxConnections.
	MaxConnections int
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

// NewPort takes over a listener.
func NewPort(listener net.Listener, config PortConfig) *Port {
	p := &Port{
		listener: listener, server: config.Server, peer: config.Peer, advertised: address(config.Advertised),
		accepted: map[Protocol]chan net.Conn{}, clients: make(chan struct{}, cmp.Or(config.MaxConnections, DefaultMaxConnections)),
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, protocol := range []Protocol{HTTP, Client, Raft, Gossip} {
		p.accepted[protocol] = make(chan net.Conn)
	}
	p.tasks.Go(p.accept)
	return p
}

func (p *Port) accept() {
	var strangers lobby
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as too many open files
			time.Sleep(50 * time.Millisecond)
			continue
		}
		leave := strangers.enter(conn)
		p.tasks.Go(func() { p.route(conn, client.IsLoopback(conn.RemoteAddr().String()), leave) })
	}
}

// Local returns a connection of the Client protocol that does not leave the process.
func (p *Port) Local() net.Conn {
	near, far := net.Pipe()
	go func() {
		if _, err := far.Read(make([]byte, 1)); err == nil {
			p.handOver(far, Client)
		}
	}()
	return near
}

func (p *Port) route(raw net.Conn, local bool, identified func()) {
	closeRaw := func() { _ = raw.Close() }
	defer context.AfterFunc(p.ctx, closeRaw)()
	_ = raw.SetDeadline(time.Now().Add(handshakeTimeout)) // if this fails, so does the read
	conn, protocol, isPeer, err := p.identify(raw, local)
	if err == nil && !isPeer {
		conn, err = p.limit(conn, protocol)
	} else if err == nil {
		conn = peerConn{conn, context.AfterFunc(p.ctx, closeRaw)}
	}
	if identified(); err != nil {
		closeRaw()
		return
	}
	_ = raw.SetDeadline(time.Time{}) // as above
	p.handOver(conn, protocol)
}

func (p *Port) handOver(conn net.Conn, protocol Protocol) {
	select {
	case p.accepted[protocol] <- conn:
	case <-p.ctx.Done():
		_ = conn.Close()
	}
}

func (p *Port) identify(conn net.Conn, local bool) (_ net.Conn, _ Protocol, isPeer bool, _ error) {
	var first [1]byte
	secure := false
	_, err := io.ReadFull(conn, first[:])
	if err == nil && first[0] == tlsHandshake {
		inner := tls.Server(&replayConn{conn, []byte{tlsHandshake}}, p.server)
		_, err = io.ReadFull(inner, first[:])
		conn, secure, isPeer = inner, true, len(inner.ConnectionState().VerifiedChains) > 0
	}
	switch protocol := Protocol(first[0]); {
	case err != nil:
		return nil, 0, false, err
	case !secure && !local:
		_, _ = io.WriteString(conn, "HTTP/1.0 400 Bad Request\r\n\r\nThis port needs TLS: use https.\n") // a courtesy
		return nil, 0, false, errors.New("no TLS")
	case (protocol == Raft || protocol == Gossip) && !isPeer:
		return nil, 0, false, errors.New("not a node of this cluster")
	case protocol == Raft || protocol == Gossip || protocol == Client:
		return conn, protocol, isPeer, nil
	default:
		return &replayConn{conn, first[:]}, HTTP, isPeer, nil
	}
}

// A replayConn gives back the bytes that were read to identify it.
type replayConn struct {
	net.Conn
	unread []byte
}

func (c *replayConn) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(b)
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// A peerConn is closed with the port, because raft does not close what it accepts.
type peerConn struct {
	net.Conn
	untie func() bool
}

func (c peerConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

// Close stops accepting, and closes other nodes' connections.
func (p *Port) Close() error {
	p.stop()
	defer p.tasks.Wait()
	return p.listener.Close()
}

// A Channel is one protocol's share of a port. It is a net.Listener.
type Channel struct {
	port     *Port
	protocol Protocol
	ctx      context.Context
	stop     context.CancelFunc
}

// Channel returns a protocol's share of the port.
func (p *Port) Channel(protocol Protocol) *Channel {
	ctx, stop := context.WithCancel(p.ctx)
	return &Channel{p, protocol, ctx, stop}
}

// Accept implements net.Listener.
func (c *Channel) Accept() (net.Conn, error) {
	select {
	case conn := <-c.port.accepted[c.protocol]:
		return conn, nil
	case <-c.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener with the advertised address.
func (c *Channel) Addr() net.Addr { return c.port.advertised }

// Close implements net.Listener.
func (c *Channel) Close() error {
	c.stop()
	return nil
}

// DialNode opens a connection, with both ends verified, to the node with an ID
// or, if that is empty, to any node of this cluster.
func (p *Port) DialNode(ctx context.Context, id, address string) (net.Conn, error) {
	raw, err := system.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, p.peer(id))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close() // it may be closed already
		return nil, fmt.Errorf("%s did not show that it is the node expected: %w", address, err)
	}
	return conn, nil
}

// Dial connects to the same channel of another node, as Port.DialNode does.
func (c *Channel) Dial(ctx context.Context, id, address string) (net.Conn, error) {
	conn, err := c.port.DialNode(ctx, id, address)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(c.protocol)}); err != nil {
		return nil, errors.Join(fmt.Errorf("greeting %s: %w", address, err), conn.Close())
	}
	return conn, nil
}
