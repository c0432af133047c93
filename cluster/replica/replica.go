// Package replica keeps a store in step with its peers, through Raft.
//
// Every request is synced to disk on a majority before it is answered. A
// cluster of one takes the same path.
package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tuplegrid/tuplegrid/cluster/replica/internal/storage"
	"github.com/tuplegrid/tuplegrid/space"
)

// ErrDamaged reports stored data that is not what was written.
var ErrDamaged = storage.ErrDamaged

// A Config describes a replica.
type Config struct {
	// Dir holds the log and the snapshots. The caller has locked it.
	Dir string
	// ID names this replica for as long as Dir lasts.
	ID      string
	Network Network
	// Locate returns where a member is, given the address that the log has for
	// it. That may be out of date while there is no leader to change it.
	Locate func(id, address string) string
	// SnapshotBytes is how much log makes a snapshot due, if the space is smaller.
	SnapshotBytes int64
	// Genesis is a new space's first command, run as space.System.
	Genesis space.Command
	// Lead runs during each term that this node leads, and returns when the
	// term's context ends.
	Lead func(*Term)
	Log  *slog.Logger
}

// A Replica is one copy of the space.
type Replica struct {
	config    Config
	ctx       context.Context
	stop      context.CancelCauseFunc
	tasks     sync.WaitGroup
	storage   *storage.Storage
	transport *transport
	raft      *raft.Raft
	started   chan struct{} // closed when raft is set
	machine   *machine
	term      atomic.Pointer[Term]
	changing  sync.Mutex // held to change the members

	diskFree atomic.Int64
	diskFull atomic.Bool
}

const (
	// A follower suspects the leader after one to three heartbeat timeouts, so
	// this keeps a failover under two seconds.
	heartbeatTimeout = 400 * time.Millisecond
	// maxAppendEntries keeps one append, of entries that may be large, within
	// rpcTimeout. It is also the size of raft's queue.
	maxAppendEntries = 16
	// cachedLogs spares replication from reading back what was just written.
	cachedLogs = 64
)

// Open starts a replica. A new one does nothing until Found is called, or a
// leader admits it.
func Open(config Config) (_ *Replica, err error) {
	r := &Replica{config: config.withDefaults(), started: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.machine = newMachine(r.config, r.stop)
	if r.storage, err = openStorage(r.config, r.stop, r.overlaps); err != nil {
		return nil, err
	} else if err := r.startRaft(); err != nil {
		return nil, errors.Join(cmp.Or(context.Cause(r.ctx), err), r.storage.Close())
	}
	r.tasks.Go(r.followLeadership)
	r.tasks.Go(r.takeSnapshots)
	r.tasks.Go(r.watchDisk)
	r.tasks.Go(r.withdrawOnFailure)
	if err := r.hurryIfAlone(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (c Config) withDefaults() Config {
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, DefaultSnapshotBytes)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Locate == nil {
		c.Locate = func(_, address string) string { return address }
	}
	return c
}

func openStorage(config Config, fail func(error), overlaps func([]*raft.Log) bool) (*storage.Storage, error) {
	return storage.Open(storage.Options{
		Dir: config.Dir, SegmentSize: int(min(config.SnapshotBytes, DefaultSnapshotBytes) / 8), Fail: fail, Logger: raftLogger(config.Log),
		Overlaps: overlaps,
		Check: func(data []byte) error {
			_, err := openBatch(data)
			return err
		},
	})
}

// overlaps reports whether entries cannot commit without a follower. Raft calls
// it from the loop that alone changes the role and the members.
func (r *Replica) overlaps(logs []*raft.Log) bool {
	// Only a leader has a term, and by then raft is set.
	return r.term.Load() != nil && r.raft.State() == raft.Leader && len(r.Voters()) > 1 &&
		!slices.ContainsFunc(logs, func(l *raft.Log) bool { return l.Type != raft.LogCommand })
}

func raftOptions(config Config) *raft.Config {
	options := raft.DefaultConfig()
	options.LocalID, options.Logger = raft.ServerID(config.ID), raftLogger(config.Log)
	options.BatchApplyCh, options.MaxAppendEntries, options.ShutdownOnRemove = true, maxAppendEntries, false
	options.HeartbeatTimeout, options.ElectionTimeout, options.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, heartbeatTimeout
	options.SnapshotThreshold = 1 << 62 // takeSnapshots decides
	return options
}

func (r *Replica) startRaft() error {
	logs, err := raft.NewLogCache(cachedLogs, r.storage)
	if err = cmp.Or(err, r.undoPartialFounding()); err != nil {
		return err
	}
	options := raftOptions(r.config)
	r.transport = newTransport(r, options.Logger)
	if r.raft, err = raft.NewRaft(options, r.machine, logs, r.storage, r.storage.Snapshots, r.transport); err != nil {
		return errors.Join(fmt.Errorf("starting Raft in %s: %w", r.config.Dir, err), r.transport.Close())
	}
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	r.machine.opened = true
	close(r.started)
	return nil
}

// undoPartialFounding lets Found run again if the node stopped between its two
// writes. Only Found sets the term to 1.
func (r *Replica) undoPartialFounding() error {
	term, termErr := r.storage.GetUint64([]byte(currentTermKey))
	last, lastErr := r.storage.LastIndex()
	if err := cmp.Or(termErr, lastErr); err != nil || term != 1 || last > 0 {
		return err
	}
	return r.storage.SetUint64([]byte(currentTermKey), 0)
}

// withdrawOnFailure stops raft without waiting for Close. A leader that can
// serve nobody would otherwise go on sending heartbeats, and so not be replaced.
func (r *Replica) withdrawOnFailure() {
	<-r.ctx.Done()
	if !errors.Is(context.Cause(r.ctx), context.Canceled) {
		_ = r.raft.Shutdown().Error() // it only waits
	}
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

// followLeadership runs a term for each spell as leader. Raft merges its
// signals, so each only prompts a look at its state.
func (r *Replica) followLeadership() {
	for r.ctx.Err() == nil {
		number := r.raft.CurrentTerm()
		if r.leads(number) && r.await(r.raft.Barrier(0)) == nil && r.leads(number) {
			r.lead(number)
			continue
		}
		select {
		case <-r.raft.LeaderCh():
		case <-time.After(heartbeatTimeout): // the barrier may have failed
		case <-r.ctx.Done():
		}
	}
}

// leads reports whether this node leads a term. Once false again, it stays so.
func (r *Replica) leads(term uint64) bool {
	return r.ctx.Err() == nil && r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}

// lead serves one term.
func (r *Replica) lead(number uint64) {
	t := r.beginTerm(number)
	defer t.end()
	defer r.term.Store(nil)
	for elected := t.elected; r.leads(number); {
		select {
		case <-elected:
			elected = nil
			r.term.Store(t)
			r.config.Log.Info("leading", "term", number)
			defer r.config.Log.Info("no longer leading", "term", number)
			r.tasks.Go(func() { r.config.Lead(t) })
		case <-r.raft.LeaderCh():
		case <-r.ctx.Done():
		}
	}
}

// Term returns the term that this node is leading, or nil.
func (r *Replica) Term() *Term { return r.term.Load() }

// CatchUp waits until this replica has applied the command of a given time,
// which has just been answered.
func (r *Replica) CatchUp(ctx context.Context, to space.Instant) error {
	for m := r.machine; ; {
		m.mu.Lock()
		reached := m.store.Now().Clock >= to
		m.clock.current = m.clock.current || reached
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

// Knows reports whether this replica's copy has a token with this digest.
func (r *Replica) Knows(digest string) bool {
	r.machine.mu.Lock()
	defer r.machine.mu.Unlock()
	return r.machine.store.Knows(digest)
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

// Fail ends the replica's context, for a reason, and its part in the cluster.
func (r *Replica) Fail(reason error) { r.stop(reason) }

// Close stops the replica.
func (r *Replica) Close() error {
	r.stop(nil)
	r.tasks.Wait()
	return errors.Join(r.raft.Shutdown().Error(), r.storage.Close())
}
