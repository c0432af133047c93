// Package cluster runs a node: a replica of the space, its port, and the
// workers that are placed on it. Start wires a whole one, for `space serve`,
// for tests, and for programs that embed it.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"

	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/gossip"
	"github.com/tuplegrid/tuplegrid/cluster/internal/quiet"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/cluster/server"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A Node is a running member of a cluster. It is a space.Space, used as the
// admin token.
type Node struct {
	config   Config
	warnings *quiet.Log
	dir      *dataDir
	id       string
	identity *auth.Identity
	seeds    []string
	port     *server.Port
	replica  *replica.Replica
	gossip   *gossip.Group
	system   *client.Client
	sql      *analytics.Engine
	wired    chan struct{} // closed when all of the above are set
	caughtUp chan struct{}
	closing  atomic.Bool
	// generation is that of the admin token.
	generation atomic.Int64

	// resigned ends as the node closes. leading is held while it does a leader's duties.
	resigned context.Context
	resign   context.CancelFunc
	leading  sync.Mutex

	// closers undo the steps of starting, and run in reverse.
	closers []func() error
	close   func() error
}

// Start starts a node. It does not wait for a leader; see Node.Ready. The
// context limits only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	n := &Node{config: config, warnings: quiet.New(config.Log), wired: make(chan struct{}), caughtUp: make(chan struct{})}
	n.resigned, n.resign = context.WithCancel(context.Background())
	n.close = sync.OnceValue(func() (err error) {
		n.closing.Store(true)
		for _, closer := range slices.Backward(n.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	if err := n.start(ctx); err != nil {
		_ = n.close() // the first error is the one that explains
		return nil, withWayOut(err)
	}
	return n, nil
}

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// spawn runs f until the node closes.
func (n *Node) spawn(f func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	n.onClose(func() error {
		stop()
		running.Wait()
		return nil
	})
}

func (n *Node) start(ctx context.Context) (err error) {
	if err := n.config.check(ctx); err != nil {
		return err
	} else if n.dir, err = openDataDir(n.config.Dir); err != nil {
		return err
	}
	n.onClose(n.dir.close)
	listener, packets, err := n.config.listen()
	if err != nil {
		return err
	}
	if err := n.identify(ctx); err != nil {
		return errors.Join(err, listener.Close(), packets.Close())
	}
	host, _, _ := net.SplitHostPort(n.config.Advertise) // listen has checked it
	certificates := n.identity.Certificates(n.id, host)
	n.port = server.NewPort(listener, server.PortConfig{
		Advertised: n.config.Advertise, Server: certificates.Server(n.config.Certificate), Peer: certificates.Peer, MaxConnections: n.config.MaxConnections,
	})
	n.onClose(n.port.Close)
	if err := n.startReplica(); err != nil {
		return errors.Join(err, packets.Close())
	} else if err := n.startGossip(packets); err != nil {
		return err
	}
	n.sql = analytics.NewEngine(n.dir.path)
	n.serve()
	close(n.wired)
	if !n.dir.self.Restored {
		n.report("cannot write "+AdminURLFile, n.saveAdminURL())
	}
	n.onClose(n.handOver)
	n.spawn(n.maintain)
	n.spawn(n.stopIfRemoved)
	n.spawn(n.host)
	return nil
}

func (n *Node) startReplica() (err error) {
	config := replica.Config{
		Dir: n.dir.raftPath(), ID: n.id, Network: n.port.Channel(server.Raft), Locate: n.locate,
		SnapshotBytes: n.config.SnapshotBytes, Lead: n.lead, Log: n.config.Log,
	}
	if config.Genesis, err = n.genesis(); err != nil {
		return err
	} else if n.replica, err = replica.Open(config); err != nil {
		return err
	}
	if n.onClose(n.replica.Close); !n.dir.self.Founding {
		return nil
	} else if err := n.replica.Found(replica.Member{ID: n.id, Address: n.config.Advertise, Voter: true}); err != nil {
		return err
	}
	n.dir.self.Founding = false
	return n.dir.saveIdentity()
}

// genesis returns a new space's first command. The quota leaves room for the
// garbage collector, a snapshot in progress and the log's cache.
func (n *Node) genesis() (space.Command, error) {
	available := memory.TotalMemory()
	if limit, err := memlimit.FromCgroup(); err == nil {
		available = min(available, limit)
	}
	generation := n.generation.Load()
	admin, adminErr := n.putAdmin(generation)
	quota, quotaErr := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: int64(available / 4)})
	numbered, numberedErr := space.Put(generationSetting, space.Setting{Name: generationSetting, Value: generation})
	ops := []space.Op{admin, quota, auditSubscription()}
	if generation != 0 {
		ops = append(ops, numbered)
	}
	return space.Command{Ops: ops, Platform: true}, cmp.Or(adminErr, quotaErr, numberedErr)
}

func (n *Node) startGossip(packets net.PacketConn) (err error) {
	n.gossip, err = gossip.Start(gossip.Config{
		Self:    gossip.Peer{ID: n.id, Address: n.config.Advertise, Blank: len(n.replica.Members()) == 0, Joining: n.dir.self.Seeds != nil},
		Cluster: n.identity.ClusterID(), Key: n.identity.GossipKey(), Packets: packets, Streams: n.port.Channel(server.Gossip),
		Seeds: func() []string { return slices.Concat(n.seeds, n.addresses()[1:]) }, Log: n.config.Log,
	})
	if err == nil {
		n.onClose(n.gossip.Close)
	}
	return err
}

// Do implements space.Space.
func (n *Node) Do(ctx context.Context, cmd space.Command) (space.Reply, error) {
	if n.closing.Load() {
		return space.Reply{}, space.ErrUnavailable.Errorf("the node is closed")
	}
	cmd.As = cmp.Or(cmd.As, AdminName)
	return n.system.Do(ctx, cmd)
}

// Ready waits until the node has found a leader and caught up with it.
func (n *Node) Ready(ctx context.Context) error {
	select {
	case <-n.caughtUp:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.Done():
		return cmp.Or(n.Err(), errors.New("the node is closed"))
	}
}

// Address returns the node's advertised HOST:PORT.
func (n *Node) Address() string { return n.config.Advertise }

// Done is closed when the node has been closed, or cannot go on.
func (n *Node) Done() <-chan struct{} { return n.replica.Context().Done() }

// Err says why the node cannot go on. It is nil if it can, or was closed.
func (n *Node) Err() error {
	if err := context.Cause(n.replica.Context()); !errors.Is(err, context.Canceled) {
		return withWayOut(err)
	}
	return nil
}

// Close drains the node's workers, hands over leadership and stops. Its data stays.
func (n *Node) Close() error { return n.close() }
