package server

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const (
	// DefaultMaxConnections is the default of PortConfig.MaxConnections.
	DefaultMaxConnections = 10_000
	lobbySize             = 4096
	// An HTTP client must take each writeChunk of a response within writeTimeout.
	writeChunk   = 256 << 10
	writeTimeout = 30 * time.Second
)

// A lobby caps the connections that have not yet said what they are. The oldest
// makes way, so that silent ones cannot keep others out.
type lobby struct {
	seats [lobbySize]atomic.Pointer[net.Conn]
	next  int
}

func (l *lobby) enter(conn net.Conn) (leave func()) {
	seat := &l.seats[l.next]
	l.next = (l.next + 1) % lobbySize
	if oldest := seat.Swap(&conn); oldest != nil {
		_ = (*oldest).Close()
	}
	return func() { seat.CompareAndSwap(&conn, nil) }
}

// limit counts a client's connection until it is closed, or tells the client
// that there are too many.
func (p *Port) limit(conn net.Conn, protocol Protocol) (net.Conn, error) {
	select {
	case p.clients <- struct{}{}:
		return &countedConn{conn, protocol, sync.OnceFunc(func() { <-p.clients })}, nil
	default:
	}
	refusal := space.ErrUnavailable.Errorf("the node is at its limit of %d connections; see --max-connections", cap(p.clients))
	if protocol == Client {
		_, _ = conn.Write(wire.AppendFrame(nil, &wire.Greeting{Err: refusal})) // a courtesy
	} else {
		fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s\n", len(refusal.Message)+1, refusal)
	}
	// Closing with the request unread would reset the connection, refusal and all.
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(io.Discard, conn, writeChunk)
	return nil, refusal
}

type countedConn struct {
	net.Conn
	protocol Protocol
	release  func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Write cuts off an HTTP client that stops reading, however long its stream.
func (c *countedConn) Write(b []byte) (written int, err error) {
	if c.protocol != HTTP {
		return c.Conn.Write(b)
	}
	for written < len(b) && err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // if this fails, so does the write
		var n int
		n, err = c.Conn.Write(b[written:min(len(b), written+writeChunk)])
		written += n
	}
	return written, err
}
