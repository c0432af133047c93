package replica

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A Network carries Raft's traffic. It must authenticate both ends.
type Network interface {
	net.Listener
	// Dial fails unless the node at the address has the given ID.
	Dial(ctx context.Context, id, address string) (net.Conn, error)
}

// A streamLayer dials what transport.target returns.
type streamLayer struct {
	Network
	ctx context.Context
}

func (s streamLayer) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	id, address, _ := strings.Cut(string(target), "@")
	return s.Network.Dial(ctx, id, address)
}

const (
	rpcTimeout  = 5 * time.Second
	pooledConns = 3
	redialPause = 50 * time.Millisecond
)

// A transport addresses nodes by ID, which raft's does not: a wiped node would
// otherwise vote, and confirm entries, as its former self. It embeds the
// concrete type, which keeps pre-vote available.
type transport struct {
	*raft.NetworkTransport
	replica *Replica
	// logEnds has the last index that each follower reported, by raft.ServerID.
	logEnds sync.Map
}

func newTransport(r *Replica, logger hclog.Logger) *transport {
	return &transport{replica: r, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{r.config.Network, r.ctx}, Logger: logger, MaxPool: pooledConns, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
		// Raft's pipeline can block for good once a follower refuses an entry, and
		// would bypass AppendEntries.
		MaxRPCsInFlight: 1,
	})}
}

// SetHeartbeatHandler declines raft's fast path for heartbeats, which changes
// the term on another goroutine than the main loop and can split the replicas.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) target(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + t.replica.config.Locate(string(id), string(address)))
}

// AppendEntries keeps trying a follower that is down. Raft's own backoff grows
// to ten seconds, for which the follower would lag after it returns.
//
// A confirmation is held back until the leader's own copy is synced.
func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	isHeartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0
	for synced := t.replica.storage.Synced(); ; {
		err := t.NetworkTransport.AppendEntries(id, t.target(id, address), req, resp)
		if err == nil && isHeartbeat {
			t.logEnds.Store(id, resp.LastLog)
		} else if err == nil {
			return synced()
		}
		if err == nil || isHeartbeat || !t.replica.replicatesTo(string(id), string(address), req.Term) {
			return err
		}
		time.Sleep(redialPause)
	}
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return pastDeadConns(func() error { return t.NetworkTransport.RequestVote(id, t.target(id, address), req, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return pastDeadConns(func() error { return t.NetworkTransport.RequestPreVote(id, t.target(id, address), req, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return pastDeadConns(func() error { return t.NetworkTransport.TimeoutNow(id, t.target(id, address), req, resp) })
}

func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.NetworkTransport.InstallSnapshot(id, t.target(id, address), req, resp, data)
}

// pastDeadConns repeats a call that fails at once. The pool may be full of
// connections to a node that has since restarted, and each would cost an election.
func pastDeadConns(call func() error) (err error) {
	start := time.Now()
	for range pooledConns + 1 {
		if err = call(); err == nil || time.Since(start) > heartbeatTimeout {
			break
		}
	}
	return err
}
