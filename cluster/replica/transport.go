package replica

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A Network carries Raft's traffic. It must authenticate both ends.
type Network interface {
	net.Listener
	Dial(ctx context.Context, address string) (net.Conn, error)
}

type streamLayer struct {
	Network
	ctx context.Context
}

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.Network.Dial(ctx, string(address))
}

// A transport embeds the concrete type, which keeps pre-vote available.
type transport struct{ *raft.NetworkTransport }

func newTransport(ctx context.Context, network Network, logger hclog.Logger) transport {
	return transport{raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{network, ctx}, Logger: logger, MaxPool: 3, Timeout: 5 * time.Second, MsgpackUseNewTimeFormat: true,
	})}
}

// SetHeartbeatHandler declines raft's fast path for heartbeats, which changes
// the term on another goroutine than the main loop and can split the replicas.
func (transport) SetHeartbeatHandler(func(raft.RPC)) {}
