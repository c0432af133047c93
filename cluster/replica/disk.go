package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// DefaultSnapshotBytes is the default of Config.SnapshotBytes.
	DefaultSnapshotBytes = 64 << 20
	maxSnapshotEntries   = 250_000
	// minTrailing entries outlive a snapshot, so that an append can be repeated.
	minTrailing = 2 * maxAppendEntries
	diskCheck   = 200 * time.Millisecond
)

// A backlog measures the log since the last snapshot.
type backlog struct{ entries, bytes, snapshotBytes int64 }

// due keeps the cost of snapshots in proportion to the writes between them.
func (b backlog) due(threshold int64) bool {
	return b.bytes > max(threshold, b.snapshotBytes) || b.entries > maxSnapshotEntries
}

func (r *Replica) takeSnapshots() {
	for r.ctx.Err() == nil {
		select {
		case <-r.ctx.Done():
		case <-r.machine.snapshotDue:
		}
		r.machine.mu.Lock()
		logged := r.machine.backlog
		r.machine.mu.Unlock()
		if !logged.due(r.config.SnapshotBytes) {
			continue
		}
		// Half the threshold outlives the snapshot, for followers that lag.
		trailing := max(min(logged.entries, logged.entries*(r.config.SnapshotBytes/2)/logged.bytes), minTrailing)
		for pause := diskCheck; r.ctx.Err() == nil; pause = min(2*pause, 10*time.Second) {
			err := r.snapshot(uint64(trailing))
			if err == nil || r.ctx.Err() != nil {
				break
			}
			r.config.Log.Error("cannot take a snapshot, so the log is not being trimmed", "error", err)
			r.sleep(pause)
		}
	}
}

// snapshot saves the state, and drops all but some of the log before it.
func (r *Replica) snapshot(trailing uint64) error {
	options := r.raft.ReloadableConfig()
	options.TrailingLogs = trailing
	err := errors.Join(r.raft.ReloadConfig(options), r.await(r.raft.Snapshot()))
	if err == nil {
		r.machine.meters.snapshots.Inc()
	} else if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	}
	return err
}

func (r *Replica) sleep(d time.Duration) {
	select {
	case <-r.ctx.Done():
	case <-time.After(d):
	}
}

// watchDisk has writes refused while there is still room for the next snapshot
// and for the commands that drain the space.
func (r *Replica) watchDisk() {
	for ; r.ctx.Err() == nil; r.sleep(diskCheck) {
		free, err := system.FreeSpace(r.config.Dir)
		if err != nil {
			continue // the log's own writes will say what is wrong
		}
		needed := r.config.SnapshotBytes/2 + r.Stats().Bytes
		r.diskFree.Store(free)
		if full := free < needed; r.diskFull.Swap(full) == full {
			continue
		} else if full {
			r.config.Log.Error("the disk is full: writes are refused while this node leads",
				"free", humanize.IBytes(uint64(free)), "needed", humanize.IBytes(uint64(needed)))
		} else {
			r.config.Log.Info("the disk has room again")
		}
	}
}

func errDiskFull() *space.Error {
	return space.ErrFull.Errorf("the leader's disk is full; take entries, or make room on it, and writes resume")
}

// Trouble says why the node cannot append to its log, or is nil if it can.
func (r *Replica) Trouble() error {
	if err := r.storage.Trouble(); err != nil {
		return fmt.Errorf("the node cannot write its log: %w", err)
	}
	return nil
}
