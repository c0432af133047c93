package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// DefaultListen is the address that `space serve` listens on by default.
const DefaultListen = "127.0.0.1:7400"

// A Config describes a node. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is made if it is missing, and must be empty
	// unless it is a node's.
	Dir string
	// Listen defaults to a free port on loopback.
	Listen string
	// Advertise is where others reach the node. It defaults to Listen, with
	// the machine's name in place of a wildcard.
	Advertise string
	// Name shows in status. It defaults to Advertise.
	Name string
	// Join is the admin URL of the cluster to join. Without it a new Dir starts
	// a new cluster. It is ignored once Dir belongs to one.
	Join string
	// Peers are the addresses of the founding nodes, the same on each, in place
	// of Join. They form a cluster once all are up. Later, a new Dir joins it.
	// Advertise defaults to the one that is this machine's, and Listen to its port.
	Peers []string
	// Secret is what the nodes of one cluster share. Peers needs it; otherwise it
	// is made, or fetched with Join.
	Secret string
	// SnapshotBytes is how far the log grows, past the size of the space, before
	// a snapshot replaces it. It defaults to 64 MiB.
	SnapshotBytes int64
	// MaxConnections caps the connections of clients, HTTP included. It defaults
	// to 10,000.
	MaxConnections int
	// Certificate is shown to clients whose URL has no ca, and to browsers.
	Certificate *tls.Certificate
	// Labels and Handlers are those of the node's own host; see grid.Host.
	Labels   []string
	Handlers map[string]worker.Handler
	// Private names what the node's programs must not read, besides Dir.
	Private []string
	// Unconfined lets programs read all that the node can, and so runs only an
	// admin's. A system without Landlock implies it.
	Unconfined bool
	// Services adds to the built-in kinds of service.
	Services map[string]grid.ServiceFunc
	// Log defaults to discarding.
	Log *slog.Logger
}

const minSnapshotBytes = 64 << 10

// check refuses what is out of range, and fills in what follows from Peers.
func (c *Config) check(ctx context.Context) error {
	if c.SnapshotBytes != 0 && c.SnapshotBytes < minSnapshotBytes {
		return space.ErrInvalid.Errorf("--snapshot-bytes must be at least 64 KiB")
	} else if c.MaxConnections < 0 {
		return space.ErrInvalid.Errorf("--max-connections must be positive")
	}
	return c.findSelf(ctx)
}

// listen opens the node's port, for TCP and for gossip's UDP, and fills in the
// defaults that depend on it.
func (c *Config) listen() (net.Listener, net.PacketConn, error) {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return nil, nil, space.ErrInvalid.Errorf("the address to listen on must be HOST:PORT, not %q", c.Listen)
	}
	listener, packets, err := listenBoth(c.Listen)
	for tries := 0; errors.Is(err, syscall.EADDRINUSE) && port == "0" && tries < 20; tries++ {
		listener, packets, err = listenBoth(c.Listen)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, nil, space.ErrConflict.Errorf("%s is in use, perhaps by another node; choose another address with --listen", c.Listen)
	} else if err != nil {
		return nil, nil, err
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host, _ = os.Hostname() // without one, the address is refused below
	}
	c.Advertise = cmp.Or(c.Advertise, net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	c.Name = cmp.Or(c.Name, c.Advertise)
	if host, _, err := net.SplitHostPort(c.Advertise); err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		err = fmt.Errorf("others cannot reach %q: give this node's HOST:PORT with --advertise", c.Advertise)
		return nil, nil, errors.Join(err, listener.Close(), packets.Close())
	}
	return listener, packets, nil
}

func listenBoth(address string) (net.Listener, net.PacketConn, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	packets, err := system.ListenPacket(listener.Addr().String())
	if err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	return listener, packets, nil
}
