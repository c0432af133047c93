package gossip

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
)

// plainStreams leaves out TLS, so that the tests see what the key alone does.
type plainStreams struct{ net.Listener }

func (plainStreams) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// recordedPackets keeps what is sent.
type recordedPackets struct {
	net.PacketConn
	sent chan []byte
}

func (p recordedPackets) WriteTo(b []byte, to net.Addr) (int, error) {
	select {
	case p.sent <- bytes.Clone(b):
	default:
	}
	return p.PacketConn.WriteTo(b, to)
}

type testNode struct {
	*Group
	address string
	sent    chan []byte
}

func start(id string, key byte, seeds func() []string) testNode {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		n := testNode{address: listener.Addr().String(), sent: make(chan []byte, 1)}
		packets, err := net.ListenPacket("udp", n.address)
		if err != nil {
			_ = listener.Close()
			continue
		}
		n.Group, err = Start(Config{
			Self: Peer{ID: id, Address: n.address}, Cluster: "test", Key: bytes.Repeat([]byte{key}, 32),
			Packets: recordedPackets{packets, n.sent}, Streams: plainStreams{listener}, Seeds: seeds, Log: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			panic(err)
		}
		return n
	}
}

func (n testNode) await(done func() bool) {
	for !done() {
		<-n.Changed()
	}
}

func noSeeds() []string { return nil }

func Example() {
	first := start("first", 1, noSeeds)
	defer first.Close()
	second := start("second", 1, func() []string { return []string{first.address} })
	second.await(func() bool { return len(second.Alive()) == 2 })
	second.Update(func(p *Peer) { p.CaughtUp = true })
	first.await(func() bool { return first.Peer("second").CaughtUp })
	fmt.Println(len(first.Alive()))

	_ = second.Close()
	first.await(func() bool { return first.Peer("second").ID == "" })
	fmt.Println(len(first.Alive()))
	// Output:
	// 2
	// 1
}

func TestGossipIsEncryptedAndNeedsTheKey(t *testing.T) {
	first := start("the-first-node", 1, noSeeds)
	defer first.Close()
	// Seeds are asked for again once the attempt to join has ended.
	attempts, tried := 0, make(chan struct{})
	secondAttempt := sync.OnceFunc(func() { close(tried) })
	stranger := start("stranger", 2, func() []string {
		if attempts++; attempts > 1 {
			secondAttempt()
		}
		return []string{first.address}
	})
	defer stranger.Close()
	friend := start("the-second-node", 1, func() []string { return []string{first.address} })
	defer friend.Close()
	first.await(func() bool { return first.Peer("the-second-node").ID != "" })
	if <-tried; len(first.Alive()) != 2 || len(stranger.Alive()) != 1 {
		t.Errorf("the cluster sees %v, and the stranger %v", first.Alive(), stranger.Alive())
	}
	if packet := <-first.sent; bytes.Contains(packet, []byte("-node")) {
		t.Errorf("a packet can be read: %q", packet)
	}
}
