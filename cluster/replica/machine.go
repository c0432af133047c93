package replica

import (
	"bufio"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/space/store"
)

// A machine applies the log to the store. It is raft's FSM.
type machine struct {
	fail   func(error)
	meters meters
	// snapshotDue is signalled when the log has outgrown the last snapshot.
	snapshotDue   chan struct{}
	snapshotBytes int64

	mu      sync.Mutex
	store   *store.Store
	clock   clock
	term    *Term // nil unless the node leads
	damage  error // once set, nothing more is applied
	backlog backlog
	served  tally
	opened  bool // a restore is now an install
	// soleVoter is set while the leader knows that no other node can lead.
	soleVoter bool
}

func newMachine(config Config, fail func(error)) *machine {
	return &machine{
		fail: fail, meters: newMeters(), snapshotBytes: config.SnapshotBytes, snapshotDue: make(chan struct{}, 1),
		store: store.New(), clock: clock{wall: system.Now, origin: time.Now()},
	}
}

func (m *machine) setSoleVoter(sole bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.soleVoter = sole
}

// Apply implements raft.FSM.
func (m *machine) Apply(log *raft.Log) any {
	m.ApplyBatch([]*raft.Log{log})
	return nil
}

// ApplyBatch implements raft.BatchingFSM. Results go to their connections, not
// through raft.
func (m *machine) ApplyBatch(logs []*raft.Log) []any {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, log := range logs {
		if log.Type != raft.LogCommand || m.damage != nil {
			continue
		}
		if err := m.apply(log); err != nil {
			m.damage = fmt.Errorf("entry %d of the log cannot be applied: %w", log.Index, err)
			m.fail(m.damage)
		}
	}
	if m.term != nil {
		m.term.afterApply()
	}
	if m.backlog.due(m.snapshotBytes) {
		select {
		case m.snapshotDue <- struct{}{}:
		default:
		}
	}
	return make([]any, len(logs))
}

func (m *machine) apply(log *raft.Log) error {
	m.backlog.entries++
	m.backlog.bytes += int64(len(log.Data))
	b, err := openBatch(log.Data)
	if err != nil || b.term != log.Term {
		// A batch of another term was proposed as its leader lost and regained
		// office. Its clients have since sent it again.
		return err
	}
	if proposed := m.term.committed(b); proposed != nil {
		b = proposed
		m.served.count(b.requests...)
		m.served.count(b.queries...)
		defer func() { m.meters.commitSeconds.Observe(time.Since(b.opened).Seconds()) }()
	} else if err := b.decodeRequests(); err != nil {
		return err
	}
	m.clock.observe(b.stamp)
	if b.term != m.store.Term() {
		m.store.Elect(b.term, b.stamp)
	}
	m.store.Advance(b.stamp)
	if m.store.RefuseGrowth(nil); b.diskFull {
		m.store.RefuseGrowth(errDiskFull())
	}
	for _, r := range b.requests {
		m.store.Apply(r.conn, r.Request)
	}
	for _, r := range b.queries {
		m.store.Query(r.conn, r.Request)
	}
	m.term.deliver(m.store.Deliveries())
	return nil
}

// Snapshot implements raft.FSM.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backlog = backlog{snapshotBytes: m.store.Stats().Bytes}
	return snapshot{m.store.Snapshot()}, m.damage
}

// Restore implements raft.FSM. The storage has verified the checksum.
func (m *machine) Restore(from io.ReadCloser) error {
	restored, err := store.Restore(from)
	if err != nil {
		m.fail(err)
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.opened {
		m.meters.installs.Inc()
	}
	m.clock.observe(restored.Now())
	m.store, m.backlog = restored, backlog{snapshotBytes: restored.Stats().Bytes}
	return nil
}

type snapshot struct{ *store.Snapshot }

// Persist implements raft.FSMSnapshot. Raft closes or cancels the sink.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	w := bufio.NewWriterSize(sink, 1<<20)
	if err := s.Save(w); err != nil {
		return err
	}
	return w.Flush()
}

// Release implements raft.FSMSnapshot.
func (snapshot) Release() {}
