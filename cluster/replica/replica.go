// Package replica keeps a store in step with its peers, through Raft.
//
// Every request is synced to disk on a majority before it is answered. A
// cluster of one takes the same path.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
)

// A Config describes a replica.
type Config struct {
	// Dir holds the log and the snapshots. The caller has locked it.
	Dir string
	// ID names this replica for as long as Dir lasts.
	ID      string
	Network Network
	// Founders, if Dir is new, are the first voters.
	Founders []Member
	// Genesis is a new space's first command, run as space.System.
	Genesis space.Command
	// Lead runs during each term that this node leads, and returns when the
	// term's context ends.
	Lead func(*Term)
	Log  *slog.Logger
}

// A Replica is one copy of the space.
type Replica struct {
	config  Config
	ctx     context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup
	wal     *wal.WAL
	raft    *raft.Raft
	machine *machine
	term    atomic.Pointer[Term]
}

// A follower suspects the leader after one to three heartbeat timeouts, so
// these keep a failover under two seconds.
const (
	heartbeatTimeout = 400 * time.Millisecond
	// cachedLogs spares replication from reading back what was just written.
	cachedLogs = 64
	// trailingBytes of log outlive a snapshot, for followers that lag.
	trailingBytes = 32 << 20
)

// Open starts a replica.
func Open(config Config) (_ *Replica, err error) {
	r := &Replica{config: config}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.machine = &machine{
		fail: r.stop, meters: newMeters(), snapshotDue: make(chan struct{}, 1), store: store.New(), clock: clock{wall: time.Now, origin: time.Now()},
	}
	logger := raftLogger(config.Log)
	logDir := filepath.Join(config.Dir, "log")
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	if r.wal, err = wal.Open(logDir, wal.WithLogger(logger)); err != nil {
		return nil, fmt.Errorf("opening the log in %s: %w", logDir, err)
	}
	if err := r.startRaft(logger); err != nil {
		return nil, errors.Join(err, r.wal.Close())
	}
	r.tasks.Go(r.followLeadership)
	r.tasks.Go(r.takeSnapshots)
	return r, nil
}

func raftLogger(log *slog.Logger) hclog.Logger {
	standard := slog.NewLogLogger(log.With("part", "raft").Handler(), slog.LevelDebug)
	return hclog.FromStandardLogger(standard, &hclog.LoggerOptions{Level: hclog.Info})
}

func (r *Replica) startRaft(logger hclog.Logger) error {
	options := raft.DefaultConfig()
	options.LocalID, options.Logger, options.BatchApplyCh = raft.ServerID(r.config.ID), logger, true
	options.HeartbeatTimeout, options.ElectionTimeout, options.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, heartbeatTimeout
	options.SnapshotThreshold = 1 << 62 // takeSnapshots decides, by bytes
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(r.config.Dir, 1, logger)
	if err != nil {
		return err
	}
	logs, err := raft.NewLogCache(cachedLogs, r.wal)
	if err != nil {
		return err
	}
	network := newTransport(r.ctx, r.config.Network, logger)
	if len(r.config.Founders) > 0 {
		var founders raft.Configuration
		for _, m := range r.config.Founders {
			founders.Servers = append(founders.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
		}
		if err = raft.BootstrapCluster(options, logs, r.wal, snapshots, network, founders); errors.Is(err, raft.ErrCantBootstrap) {
			err = nil
		}
	}
	if err == nil {
		r.raft, err = raft.NewRaft(options, r.machine, logs, r.wal, snapshots, network)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("starting Raft in %s: %w", r.config.Dir, err), network.Close())
	}
	return r.hurryIfAlone()
}

// hurryIfAlone has a sole voter elect itself without waiting to hear from a
// leader. Shortening the timeout is what makes raft check it at once.
func (r *Replica) hurryIfAlone() error {
	if members := r.Members(); len(members) != 1 || members[0].ID != r.config.ID {
		return nil
	}
	usual := r.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	return errors.Join(r.raft.ReloadConfig(longer), r.raft.ReloadConfig(usual))
}

// await waits for a future, which raft may leave unanswered when it shuts down.
func (r *Replica) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// followLeadership runs a term for each spell as leader. Raft may drop a
// signal, so any signal ends the current term.
func (r *Replica) followLeadership() {
	for leads := false; r.ctx.Err() == nil; {
		if number := r.raft.CurrentTerm(); leads && r.await(r.raft.Barrier(0)) == nil && r.raft.CurrentTerm() == number {
			leads = r.lead(number)
			continue
		}
		select {
		case leads = <-r.raft.LeaderCh():
		case <-r.ctx.Done():
		}
	}
}

// lead serves one term, and returns the signal that ended it.
func (r *Replica) lead(number uint64) (leads bool) {
	t := r.beginTerm(number)
	defer t.end()
	defer r.term.Store(nil)
	for elected := t.elected; ; elected = nil {
		select {
		case <-elected:
			r.term.Store(t)
			r.config.Log.Info("leading", "term", number)
			r.tasks.Go(func() { r.config.Lead(t) })
		case leads = <-r.raft.LeaderCh():
			r.config.Log.Info("no longer leading", "term", number)
			return leads
		case <-r.ctx.Done():
			return false
		}
	}
}

func (r *Replica) takeSnapshots() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.machine.snapshotDue:
		}
		r.machine.mu.Lock()
		logged := r.machine.backlog
		r.machine.mu.Unlock()
		if !logged.due() {
			continue
		}
		options := r.raft.ReloadableConfig()
		options.TrailingLogs = uint64(min(logged.entries, logged.entries*trailingBytes/logged.bytes+1))
		if err := errors.Join(r.raft.ReloadConfig(options), r.await(r.raft.Snapshot())); err != nil && r.ctx.Err() == nil {
			r.config.Log.Error("cannot take a snapshot", "error", err)
		}
	}
}

// Term returns the term that this node is leading, or nil.
func (r *Replica) Term() *Term { return r.term.Load() }

// CatchUp waits until this replica has applied the command of a given time.
func (r *Replica) CatchUp(ctx context.Context, to space.Instant) error {
	for m := r.machine; ; {
		m.mu.Lock()
		reached := m.store.Now().Clock >= to
		m.clock.following = m.clock.following || reached
		if m.mu.Unlock(); reached {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Stats describes this replica's copy of the space, which may lag.
func (r *Replica) Stats() *space.Stats {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	return r.machine.store.Stats()
}

// RaftStats returns raft's own figures, such as term and commit_index.
func (r *Replica) RaftStats() map[string]string { return r.raft.Stats() }

// Context ends when the replica is closed or, with the reason as its cause,
// when it cannot go on.
func (r *Replica) Context() context.Context { return r.ctx }

// Close stops the replica.
func (r *Replica) Close() error {
	r.stop(nil)
	r.tasks.Wait()
	return errors.Join(r.raft.Shutdown().Error(), r.wal.Close())
}
