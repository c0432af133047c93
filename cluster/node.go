// Package cluster runs a node: a replica of the space, its port, and the
// workers that are placed on it. Start wires a whole one, for `space serve`,
// for tests, and for programs that embed it.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pbnjay/memory"

	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/gossip"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/cluster/server"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// AdminName is the name of the token that a new cluster starts with.
const AdminName = "admin"

// A Node is a running member of a cluster. It is a space.Space, used as the
// admin token.
type Node struct {
	config   Config
	dir      *dataDir
	identity *auth.Identity
	seeds    []string
	port     *server.Port
	replica  *replica.Replica
	gossip   *gossip.Group
	system   *client.Client
	admin    func() *client.Client
	wired    chan struct{} // closed when all of the above are set
	caughtUp chan struct{}
	closing  atomic.Bool

	// closers undo the steps of starting, and run in reverse.
	closers []func() error
	close   func() error
}

// Start starts a node. It does not wait for a leader; see Node.Ready. The
// context limits only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	n := &Node{config: config, wired: make(chan struct{}), caughtUp: make(chan struct{})}
	n.close = sync.OnceValue(func() (err error) {
		n.closing.Store(true)
		for _, closer := range slices.Backward(n.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	if err := n.start(ctx); err != nil {
		_ = n.close() // the first error is the one that explains
		return nil, err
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
	if n.dir, err = openDataDir(n.config.Dir); err != nil {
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
	certificates := n.identity.Certificates(host)
	n.port = server.NewPort(listener, n.config.Advertise, certificates.Server(n.config.Certificate), certificates.Peer())
	n.onClose(n.port.Close)
	if err := n.startReplica(); err != nil {
		return errors.Join(err, packets.Close())
	} else if err := n.startGossip(packets); err != nil {
		return err
	}
	n.serve()
	close(n.wired)
	n.spawn(n.maintain)
	n.spawn(n.host)
	return n.writeAdminURL()
}

// identify gives a new directory its identity, and loads the cluster's.
func (n *Node) identify(ctx context.Context) (err error) {
	self := &n.dir.self
	if self.ID == "" {
		*self = nodeIdentity{Format: dirFormat, ID: rand.Text(), Secret: auth.NewSecret(), Founding: true}
		if n.config.Join != "" {
			admission, err := requestAdmission(ctx, n.config.Join, n.config.Advertise)
			if err != nil {
				return err
			}
			self.Secret, self.Seeds, self.Founding = admission.Secret, admission.Members, false
		}
		if err := n.dir.saveIdentity(); err != nil {
			return err
		}
	}
	n.seeds = self.Seeds
	n.identity, err = auth.NewIdentity(self.Secret)
	return err
}

func (n *Node) startReplica() (err error) {
	self := &n.dir.self
	config := replica.Config{
		Dir: filepath.Join(n.dir.path, raftDir), ID: self.ID, Network: n.port.Channel(server.Raft), Lead: n.lead, Log: n.config.Log,
	}
	if config.Genesis, err = n.genesis(); err != nil {
		return err
	} else if self.Founding {
		config.Founders = []replica.Member{{ID: self.ID, Address: n.config.Advertise, Voter: true}}
	}
	if n.replica, err = replica.Open(config); err != nil {
		return err
	}
	if n.onClose(n.replica.Close); !self.Founding {
		return nil
	}
	self.Founding = false
	return n.dir.saveIdentity()
}

// genesis returns a new space's first command. The quota leaves room for the
// garbage collector, a snapshot in progress and the log's cache.
func (n *Node) genesis() (space.Command, error) {
	admin, adminErr := space.Put(AdminName, space.Token{Name: AdminName, Grants: space.Grants{Admin: true}, Digest: space.Digest(n.identity.AdminToken())})
	quota, quotaErr := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: int64(memory.TotalMemory() / 4)})
	return space.Command{Ops: []space.Op{admin, quota}, Platform: true}, cmp.Or(adminErr, quotaErr)
}

func (n *Node) startGossip(packets net.PacketConn) (err error) {
	n.gossip, err = gossip.Start(gossip.Config{
		Self:    gossip.Peer{ID: n.dir.self.ID, Address: n.config.Advertise, Joining: n.seeds != nil},
		Cluster: n.identity.ClusterID(), Key: n.identity.GossipKey(), Packets: packets, Streams: n.port.Channel(server.Gossip),
		Seeds: func() []string { return slices.Concat(n.seeds, n.addresses()[1:]) }, Log: n.config.Log,
	})
	if err == nil {
		n.onClose(n.gossip.Close)
	}
	return err
}

// serve starts to answer clients and HTTP, and connects the node's own clients.
func (n *Node) serve() {
	clients := server.Clients{Replica: n.replica, Identity: n.identity}
	n.spawn(func(ctx context.Context) { clients.Serve(ctx, n.port.Channel(server.Client)) })

	n.system = n.connect(n.identity.NodeToken())
	var admin atomic.Pointer[client.Client]
	n.admin = sync.OnceValue(func() *client.Client {
		admin.Store(n.connect(n.identity.AdminToken()))
		return admin.Load()
	})
	n.onClose(func() error {
		if n.system.Close(); admin.Load() != nil {
			admin.Load().Close()
		}
		return nil
	})

	web := &http.Server{Handler: n.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	n.spawn(func(ctx context.Context) {
		context.AfterFunc(ctx, func() { _ = web.Close() })
		_ = web.Serve(n.port.Channel(server.HTTP)) // it returns only when closed
	})
}

// connect returns a client that reaches this node without leaving the process,
// and the leader from there.
func (n *Node) connect(token string) *client.Client {
	url := client.URL{Token: token, Addresses: []string{n.config.Advertise}, CA: n.identity.Fingerprint()}
	return client.New(client.Config{URL: url, Connect: func(ctx context.Context, address string) (net.Conn, error) {
		if address == n.config.Advertise {
			return n.port.Local(), nil
		}
		return url.Connect(ctx, address)
	}})
}

// host runs the workers that are placed on this node.
func (n *Node) host(ctx context.Context) {
	host := grid.Host{Name: n.config.Name, Labels: n.config.Labels, Handlers: n.config.Handlers, Log: n.config.Log}
	if err := host.Run(ctx, n.system); err != nil {
		n.config.Log.Error("cannot host workers", "error", err)
	}
}

// lead does what only the leader does, for one term.
func (n *Node) lead(term *replica.Term) {
	ctx := term.Context()
	select {
	case <-n.wired:
	case <-ctx.Done():
		return
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { n.admitPeers(term) })
	coordinator := grid.Coordinator{Name: n.config.Name, Services: newPlatform().services, Log: n.config.Log}
	maps.Copy(coordinator.Services, n.config.Services)
	// A session of its own, so that nothing is sent again in a later term.
	s := n.connect(n.identity.NodeToken())
	defer s.Close()
	if err := coordinator.Run(ctx, s); err != nil {
		n.config.Log.Error("cannot run the built-in workers", "error", err)
	}
}

// Do implements space.Space.
func (n *Node) Do(ctx context.Context, cmd space.Command) (space.Reply, error) {
	if n.closing.Load() {
		return space.Reply{}, space.ErrUnavailable.Errorf("the node is closed")
	}
	return n.admin().Do(ctx, cmd)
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

// URL returns the admin URL, which is a secret.
func (n *Node) URL() string {
	url := client.URL{Token: n.identity.AdminToken(), Addresses: n.addresses()}
	if slices.ContainsFunc(url.Addresses, func(a string) bool { return !client.IsLoopback(a) }) {
		url.CA = n.identity.Fingerprint()
	}
	return url.String()
}

// Address returns the node's advertised HOST:PORT.
func (n *Node) Address() string { return n.config.Advertise }

// Done is closed when the node has been closed, or cannot go on.
func (n *Node) Done() <-chan struct{} { return n.replica.Context().Done() }

// Err says why the node cannot go on. It is nil if it can, or was closed.
func (n *Node) Err() error {
	if err := context.Cause(n.replica.Context()); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Close drains the node's workers and stops it. Its data stays.
func (n *Node) Close() error { return n.close() }
