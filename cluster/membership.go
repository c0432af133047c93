package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/gossip"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
)

const upkeepInterval = 250 * time.Millisecond

// Version returns the version of this build.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == "github.com/tuplegrid/tuplegrid" && module.Version != "" {
			return module.Version
		}
	}
	return "(devel)"
}

// A nodeRecord is what a member last said about itself.
type nodeRecord struct{ ID, Name, Version string }

func (nodeRecord) EntryType() string { return "space.Node" }

// maintain has the node join and catch up, and then keeps admin.url current.
func (n *Node) maintain(ctx context.Context) {
	n.awaitMembership(ctx)
	for n.catchUp(ctx) != nil || n.refreshAdmin(ctx) != nil {
		if !sleep(ctx, upkeepInterval) {
			return
		}
	}
	n.dir.self.Seeds, n.dir.self.Restored = nil, false
	n.report("cannot record that the node has joined", n.dir.saveIdentity())
	n.gossip.Update(func(p *gossip.Peer) { p.Joining, p.CaughtUp = false, true })
	written := n.URL()
	n.report("cannot write "+AdminURLFile, n.saveAdminURL())
	close(n.caughtUp)
	for sleep(ctx, upkeepInterval) {
		n.report("cannot replace the admin token", n.refreshAdmin(ctx))
		if url := n.URL(); url != written {
			err := n.saveAdminURL()
			if n.report("cannot write "+AdminURLFile, err); err == nil {
				written = url
			}
		}
	}
}

// catchUp writes through the leader, and waits for the write to arrive here.
func (n *Node) catchUp(ctx context.Context) error {
	put, err := space.Put(n.id, nodeRecord{n.id, n.config.Name, Version()})
	if err != nil {
		return err
	}
	reply, err := space.Do(ctx, space.OnPlatform(n.system), put)
	if errors.Is(err, space.ErrFull) {
		reply, err = space.Do(ctx, n.system, space.TickOp{})
	}
	if err != nil {
		return err
	}
	return n.replica.CatchUp(ctx, reply.Clock)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (n *Node) warn(message string, attributes ...any) {
	n.warnings.Log(slog.LevelWarn, message, attributes...)
}

func (n *Node) report(what string, err error) {
	if err != nil && !n.closing.Load() {
		n.warn(what, "error", err)
	}
}

// addresses returns this node's address, then the other members'.
func (n *Node) addresses() []string {
	addresses := []string{n.config.Advertise}
	for _, m := range n.replica.Members() {
		if !slices.Contains(addresses, m.Address) && m.ID != n.id {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// locate returns where gossip has last seen a member, or else the given address.
func (n *Node) locate(id, address string) string {
	select {
	case <-n.wired:
		return cmp.Or(n.gossip.Peer(id).Address, address)
	default:
		return address
	}
}

// admitPeers has the leader act on gossip, until it fails: a joining node becomes
// a learner, and a voter once it has caught up, and a member may change its address.
func (n *Node) admitPeers(ctx context.Context, term *replica.Term, s space.Space) error {
	for {
		var err error
		for _, peer := range n.gossip.Alive() {
			err = errors.Join(err, n.admitPeer(ctx, term, s, peer))
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-n.gossip.Changed():
		case <-time.After(4 * upkeepInterval):
		}
	}
}

func (n *Node) admitPeer(ctx context.Context, term *replica.Term, s space.Space, peer gossip.Peer) error {
	current := n.replica.Member(peer.ID)
	isMember := current.ID != ""
	wanted := replica.Member{ID: peer.ID, Address: peer.Address, Voter: isMember && (current.Voter || peer.CaughtUp)}
	// Gossip may be stale, so the node is asked before anything changes.
	if wanted == current || !isMember && !peer.Joining || !n.replica.Answers(ctx, wanted) || isRemoved(ctx, s, peer.ID) {
		return nil
	}
	for _, other := range n.replica.Members() {
		if other.Address != peer.Address || other.ID == peer.ID {
			continue
		}
		elsewhere := replica.Member{ID: other.ID, Address: n.locate(other.ID, other.Address)}
		if isMember || n.replica.Answers(ctx, elsewhere) {
			return nil // until the other's own new address has been recorded
		}
		// A new node at a member's address is that member, wiped.
		if err := n.expel(ctx, term, s, other.ID, actOp(space.System, "replace node", other.Address)); err != nil {
			return err
		}
	}
	if err := n.replica.SetMember(term, wanted); err != nil {
		return fmt.Errorf("admitting %s: %w", peer.Address, err)
	}
	action := "move node"
	if !isMember {
		action = "add learner"
	} else if wanted.Voter != current.Voter {
		action = "promote to voter"
	}
	n.config.Log.Info("changed the members", "change", action, "address", peer.Address)
	_, err := space.Do(ctx, space.OnPlatform(s), actOp(space.System, action, peer.Address))
	return err
}

// Members describes the cluster, as this node sees it.
func (n *Node) Members(ctx context.Context) ([]api.Member, error) {
	records, err := space.ReadAll[nodeRecord](ctx, n.system)
	if err != nil {
		return nil, err
	}
	byID := map[string]nodeRecord{}
	for _, r := range records {
		byID[r.Value.ID] = r.Value
	}
	var members []api.Member
	leader := n.replica.Leader()
	for _, m := range n.replica.Members() {
		if m.ID == n.id {
			m.Address = n.config.Advertise
		}
		member := api.Member{
			Name: cmp.Or(byID[m.ID].Name, m.Address), Address: m.Address, Role: api.Follower, Version: byID[m.ID].Version, ID: m.ID,
			Alive: n.gossip.Peer(m.ID).ID != "",
		}
		member.Lag, _ = n.replica.Lag(m.ID)
		if m.ID == leader.ID {
			member.Role, member.Alive = api.Leader, true
		} else if !m.Voter {
			member.Role = api.Learner
		}
		members = append(members, member)
	}
	return members, nil
}
