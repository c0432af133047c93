package cluster

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/gossip"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// findSelf fills in Advertise and Listen from the one of Peers that is this node.
func (c *Config) findSelf(ctx context.Context) error {
	for i, peer := range c.Peers {
		if host, port, err := net.SplitHostPort(peer); err != nil || host == "" || port == "" || slices.Contains(c.Peers[:i], peer) {
			return space.ErrInvalid.Errorf("--peers must list different HOST:PORTs, and has %q", peer)
		}
	}
	if len(c.Peers) > 0 && c.Advertise == "" {
		own := slices.DeleteFunc(slices.Clone(c.Peers), func(peer string) bool { return !reaches(ctx, peer, c.Listen) })
		if len(own) != 1 {
			return space.ErrInvalid.Errorf("%d of the addresses in --peers lead to this node: say which is its own with --listen or --advertise", len(own))
		}
		c.Advertise = own[0]
	}
	if len(c.Peers) > 0 && c.Listen == "" {
		if c.Listen = c.Advertise; !client.IsLoopback(c.Advertise) {
			_, port, _ := net.SplitHostPort(c.Advertise) // listen refuses a bad one
			c.Listen = ":" + port
		}
	}
	return nil
}

// reaches reports whether address leads to a node that listens on listen or, if
// that is empty, on any port of this machine.
func reaches(ctx context.Context, address, listen string) bool {
	host, port, _ := net.SplitHostPort(address)
	ownHost, ownPort, _ := net.SplitHostPort(listen)
	if listen != "" && port != ownPort {
		return false
	}
	own := resolve(ctx, ownHost)
	everywhere := len(own) == 0 || own[0].IsUnspecified()
	if everywhere {
		interfaces, _ := net.InterfaceAddrs() // without them nothing matches
		for _, a := range interfaces {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				own = append(own, prefix.Addr())
			}
		}
	}
	return slices.ContainsFunc(resolve(ctx, host), func(ip netip.Addr) bool { return slices.Contains(own, ip) || everywhere && ip.IsLoopback() })
}

func resolve(ctx context.Context, host string) []netip.Addr {
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a peer that is not up may have no address yet
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips
}

// awaitMembership returns when the node has a log. The first of Config.Peers in
// sorted order starts one, but only when every peer says that it has none: an
// empty directory may belong to a wiped member of a cluster that lives on.
func (n *Node) awaitMembership(ctx context.Context) {
	founds := len(n.config.Peers) > 0 && slices.Min(n.config.Peers) == n.config.Advertise
	for since := time.Now(); len(n.replica.Members()) == 0; {
		founders, missing := n.blankPeers()
		if founds && len(missing) == 0 && !slices.ContainsFunc(founders, func(m replica.Member) bool { return !n.replica.Answers(ctx, m) }) {
			n.report("cannot start the cluster", n.replica.Found(founders...))
		} else if time.Since(since) > 3*time.Second {
			n.warn("waiting to be admitted by a leader or, in a new cluster, for all of --peers to start with the same secret", "seeds", n.seeds)
		}
		if !sleep(ctx, 20*time.Millisecond) {
			return
		}
	}
	n.gossip.Update(func(p *gossip.Peer) { p.Blank = false })
}

// blankPeers sorts Config.Peers into those that are up with no log, and the rest.
func (n *Node) blankPeers() (blank []replica.Member, missing []string) {
	alive := n.gossip.Alive()
	for _, address := range n.config.Peers {
		if i := slices.IndexFunc(alive, func(p gossip.Peer) bool { return p.Address == address && p.Blank }); i >= 0 {
			blank = append(blank, replica.Member{ID: alive[i].ID, Address: address, Voter: true})
		} else {
			missing = append(missing, address)
		}
	}
	return blank, missing
}
