package replica

import (
	"cmp"
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/tuplegrid/tuplegrid/space/store"
)

// currentTermKey is where raft keeps its term in the stable store.
const currentTermKey = "CurrentTerm"

// Save writes this replica's copy of the space, as of the call, for Seed.
func (r *Replica) Save(w io.Writer) error {
	r.machine.mu.Lock()
	state, damage := r.machine.store.Snapshot(), r.machine.damage
	r.machine.mu.Unlock()
	if damage != nil {
		return damage
	}
	return state.Save(w)
}

// Seed fills a new directory with what Save wrote, as a cluster of one voter.
func Seed(dir string, self Member, saved io.Reader) error {
	restored, err := store.Restore(saved)
	if err != nil {
		return err
	}
	disk, err := openStorage(Config{Dir: dir}.withDefaults(), func(error) {}, nil)
	if err != nil {
		return err
	}
	// The store tells a new term by its number, so they go on from its last.
	const index = 2
	term := restored.Term() + 1
	sink, err := disk.Snapshots.Create(raft.SnapshotVersionMax, index, term, configurationOf(self), 1, nil)
	if err == nil {
		err = snapshot{restored.Snapshot()}.Persist(sink)
	}
	if err == nil {
		err = cmp.Or(disk.SetUint64([]byte(currentTermKey), term), sink.Close())
	}
	return errors.Join(err, disk.Close())
}

// Recover makes the replica in a directory the one voter of its cluster. All of
// its log counts as committed.
func Recover(dir string, self Member) error {
	config := Config{Dir: dir, ID: self.ID}.withDefaults()
	var failure error
	fail := func(err error) { failure = cmp.Or(failure, err) }
	disk, err := openStorage(config, fail, nil)
	if err != nil {
		return err
	}
	_, unused := raft.NewInmemTransport("")
	err = raft.RecoverCluster(raftOptions(config), newMachine(config, fail), disk, disk, disk.Snapshots, unused, configurationOf(self))
	return errors.Join(cmp.Or(failure, err), disk.Close())
}
