// Package gossip finds a cluster's nodes and reports which are alive. It decides
// nothing: Raft alone decides membership.
package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/tuplegrid/tuplegrid/cluster/internal/quiet"
)

const (
	// rejoinInterval heals partitions that have outlasted memberlist's memory.
	rejoinInterval = time.Second
	spreadTimeout  = 200 * time.Millisecond
)

// A Peer is what a node says about itself. It must fit 512 bytes of JSON.
type Peer struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Blank is set until the node has a log.
	Blank bool `json:"blank,omitempty"`
	// Joining is set until the node has been made a member, and has caught up.
	Joining bool `json:"joining,omitempty"`
	// CaughtUp is set once it has the space's state, and so could vote.
	CaughtUp bool `json:"caughtUp,omitempty"`
}

// A Config describes a node's gossip.
type Config struct {
	Self    Peer
	Cluster string
	Key     []byte
	Packets net.PacketConn
	Streams Streams
	// Seeds returns the addresses of the nodes that should be there.
	Seeds func() []string
	Log   *slog.Logger
}

// A Group is one node's view of the others.
type Group struct {
	list    *memberlist.Memberlist
	roster  *roster
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	updates sync.Mutex
}

// Start begins to gossip.
func Start(config Config) (*Group, error) {
	if len(encode(config.Self)) > memberlist.MetaMaxSize-64 {
		return nil, errors.New("the advertised address is too long")
	}
	ctx, stop := context.WithCancel(context.Background())
	g := &Group{stop: stop, roster: &roster{self: config.Self, alive: map[string]Peer{}, changed: make(chan struct{}, 1)}}
	options := memberlist.DefaultLANConfig()
	options.Name, options.Label, options.SecretKey = config.Self.ID, config.Cluster, config.Key
	options.Delegate, options.Events = g.roster, g.roster
	options.GossipInterval, options.DeadNodeReclaimTime = 100*time.Millisecond, time.Millisecond
	options.Logger = log.New(logWriter{quiet.New(config.Log.With("part", "gossip"))}, "", 0)
	options.Transport = newTransport(ctx, config)
	var err error
	if g.list, err = memberlist.Create(options); err != nil {
		stop()
		return nil, errors.Join(err, options.Transport.Shutdown())
	}
	g.tasks.Go(func() { g.rejoin(ctx, config.Seeds) })
	return g, nil
}

// A logWriter makes warnings of memberlist's errors, such as a packet under
// another cluster's key. The rest is the routine of probing.
type logWriter struct{ log *quiet.Log }

func (w logWriter) Write(line []byte) (int, error) {
	severity, text, _ := strings.Cut(strings.TrimSpace(string(line)), " memberlist: ")
	if severity == "[ERR]" && !strings.Contains(text, net.ErrClosed.Error()) {
		w.log.Log(slog.LevelWarn, "gossip failed", "error", text)
	} else {
		w.log.Log(slog.LevelDebug, text)
	}
	return len(line), nil
}

func (g *Group) rejoin(ctx context.Context, seeds func() []string) {
	for {
		alive := g.Alive()
		for _, address := range seeds() {
			if !slices.ContainsFunc(alive, func(p Peer) bool { return p.Address == address }) {
				_, _ = g.list.Join([]string{address}) // it is down, and is tried again
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rejoinInterval):
		}
	}
}

// Alive returns the nodes that answer, this one included.
func (g *Group) Alive() []Peer {
	g.roster.mu.Lock()
	defer g.roster.mu.Unlock()
	peers := make([]Peer, 0, len(g.roster.alive))
	for _, p := range g.roster.alive {
		peers = append(peers, p)
	}
	return peers
}

// Peer returns the node with an ID, which is zero unless it answers.
func (g *Group) Peer(id string) Peer {
	g.roster.mu.Lock()
	defer g.roster.mu.Unlock()
	return g.roster.alive[id]
}

// Changed is signalled, for one reader, when Alive has changed.
func (g *Group) Changed() <-chan struct{} { return g.roster.changed }

// Update changes what this node says about itself.
func (g *Group) Update(change func(*Peer)) {
	g.updates.Lock()
	defer g.updates.Unlock()
	g.roster.mu.Lock()
	change(&g.roster.self)
	g.roster.mu.Unlock()
	_ = g.list.UpdateNode(time.Nanosecond) // it goes on spreading after the timeout
}

// Close tells the others that this node is going, and stops.
func (g *Group) Close() error {
	_ = g.list.Leave(spreadTimeout) // otherwise they find out by probing
	g.stop()
	g.tasks.Wait()
	return g.list.Shutdown()
}

// A roster is memberlist's delegate. Its methods run under memberlist's lock.
type roster struct {
	mu      sync.Mutex
	self    Peer
	alive   map[string]Peer
	changed chan struct{}
}

func encode(p Peer) []byte {
	meta, _ := json.Marshal(p) // strings and bools always encode
	return meta
}

func (r *roster) NodeMeta(int) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return encode(r.self)
}

func (r *roster) NotifyJoin(node *memberlist.Node)   { r.note(node, true) }
func (r *roster) NotifyUpdate(node *memberlist.Node) { r.note(node, true) }
func (r *roster) NotifyLeave(node *memberlist.Node)  { r.note(node, false) }

func (r *roster) note(node *memberlist.Node, alive bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var p Peer
	if delete(r.alive, node.Name); alive && json.Unmarshal(node.Meta, &p) == nil {
		r.alive[node.Name] = p
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (*roster) NotifyMsg([]byte)                {}
func (*roster) GetBroadcasts(int, int) [][]byte { return nil }
func (*roster) LocalState(bool) []byte          { return nil }
func (*roster) MergeRemoteState([]byte, bool)   {}
