package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// Streams carry the gossip that does not fit a packet. They must authenticate
// both ends, because memberlist trusts the lengths that it reads.
type Streams interface {
	net.Listener
	// Dial reaches any node of the cluster if the ID is empty.
	Dial(ctx context.Context, id, address string) (net.Conn, error)
}

// A transport runs memberlist on the node's own port.
type transport struct {
	config  Config
	ctx     context.Context
	packets chan *memberlist.Packet
	streams chan net.Conn
	tasks   sync.WaitGroup
}

func newTransport(ctx context.Context, config Config) *transport {
	t := &transport{config: config, ctx: ctx, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.tasks.Go(t.receivePackets)
	t.tasks.Go(t.acceptStreams)
	return t
}

func (t *transport) receivePackets() {
	buffer := make([]byte, 64<<10)
	for {
		n, from, err := t.config.Packets.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if n == 0 {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: slices.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-t.ctx.Done():
		}
	}
}

func (t *transport) acceptStreams() {
	for {
		conn, err := t.config.Streams.Accept()
		if err != nil {
			return
		}
		select {
		case t.streams <- conn:
		case <-t.ctx.Done():
			_ = conn.Close()
		}
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	address, err := net.ResolveUDPAddr("udp", t.config.Self.Address)
	if err != nil {
		return nil, 0, fmt.Errorf("the advertised address cannot be resolved: %w", err)
	}
	return address.IP, address.Port, nil
}

func (t *transport) WriteTo(b []byte, address string) (time.Time, error) {
	to, err := net.ResolveUDPAddr("udp", address)
	if err == nil {
		_, err = t.config.Packets.WriteTo(b, to)
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.config.Streams.Dial(ctx, "", address)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) Shutdown() error {
	defer t.tasks.Wait()
	return errors.Join(t.config.Packets.Close(), t.config.Streams.Close())
}
