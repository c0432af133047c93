//go:build faults

package system

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

func isIn(addresses map[string]bool, address string) bool {
	faults.Lock()
	defer faults.Unlock()
	return addresses[address]
}

// Dial connects to another node, over a link that partitions can cut.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	for isIn(faults.mute, address) || isIn(faults.deaf, address) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &lossyConn{Conn: conn, address: address}, nil
}

// A lossyConn loses bytes silently during a partition, and is reset after it.
type lossyConn struct {
	net.Conn
	address string
	lost    atomic.Bool
}

func (c *lossyConn) Write(b []byte) (int, error) {
	if isIn(faults.mute, c.address) {
		c.lost.Store(true)
		return len(b), nil
	} else if c.lost.Load() && !isIn(faults.deaf, c.address) {
		_ = c.Close() // so that its reader fails too
		return 0, syscall.ECONNRESET
	}
	return c.Conn.Write(b)
}

func (c *lossyConn) Read(b []byte) (int, error) {
	for {
		n, err := c.Conn.Read(b)
		if err != nil || !isIn(faults.deaf, c.address) {
			return n, err
		}
		c.lost.Store(true)
	}
}

// ListenPacket opens a UDP port whose packets partitions can lose.
func ListenPacket(address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", address)
	return lossyPackets{conn}, err
}

type lossyPackets struct{ net.PacketConn }

func (c lossyPackets) WriteTo(b []byte, to net.Addr) (int, error) {
	if isIn(faults.mute, to.String()) {
		return len(b), nil
	}
	return c.PacketConn.WriteTo(b, to)
}
