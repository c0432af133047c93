package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
)

// A backup is a line that names its format, a snapshot of the store, and the
// SHA-256 of both. It has neither the cluster's secret nor any token's.
const (
	backupHeading = "tuplegrid backup %d\n"
	backupFormat  = 1
)

// Backup writes the whole space as of one moment, which is after every command
// that was answered before the call. The node goes on serving.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	save, err := n.prepareBackup(ctx, AdminName)
	if err != nil {
		return err
	}
	return save(w)
}

func (n *Node) prepareBackup(ctx context.Context, by string) (func(io.Writer) error, error) {
	now, err := n.record(ctx, by, "back up", n.config.Name)
	if errors.Is(err, space.ErrFull) { // that is no time to refuse a backup
		var reply space.Reply
		reply, err = space.Do(ctx, n.system, space.TickOp{})
		now = reply.Clock
	}
	if err == nil {
		err = n.replica.CatchUp(ctx, now)
	}
	return func(w io.Writer) error {
		sum := sha256.New()
		both := io.MultiWriter(w, sum)
		if _, err := fmt.Fprintf(both, backupHeading, backupFormat); err != nil {
			return err
		} else if err := n.replica.Save(both); err != nil {
			return err
		}
		_, err := w.Write(sum.Sum(nil))
		return err
	}, err
}

// SaveBackup copies a backup to a file that only its owner can read. The file
// appears, or is replaced, only once the copy is durable and verified.
func SaveBackup(path string, backup io.Reader) (size int64, err error) {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.new")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(draft.Name())
	size, err = io.Copy(draft, backup)
	if err == nil {
		_, err = verifyBackup(draft)
	}
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err == nil {
		err = system.Rename(draft.Name(), path)
	}
	return size, err
}

// verifyBackup checks a backup's format and checksum, and returns its snapshot.
func verifyBackup(file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var format int
	if _, err := fmt.Fscanf(bufio.NewReader(io.NewSectionReader(file, 0, 64)), backupHeading, &format); err != nil {
		return nil, space.ErrInvalid.Errorf("%s is not a Tuplegrid backup", file.Name())
	} else if format > backupFormat {
		return nil, space.ErrInvalid.Errorf("%s has format %d, and this build reads format %d: run a newer release", file.Name(), format, backupFormat)
	}
	start, end := int64(len(fmt.Sprintf(backupHeading, format))), max(info.Size()-sha256.Size, 0)
	sum, stored := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, end)); err != nil {
		return nil, err
	} else if _, err := file.ReadAt(stored, end); err != nil || !bytes.Equal(stored, sum.Sum(nil)) {
		return nil, space.ErrInvalid.Errorf("%s fails its checksum: it is damaged or was cut short; use another backup", file.Name())
	}
	return io.NewSectionReader(file, start, end-start), nil
}

// Restore makes a new or empty data directory the one voter of a new cluster
// that holds what a backup does. It can be served under any name and address.
// The secret may be empty, for a new one; see Config.Secret.
func Restore(backup, dir, secret string) error {
	self := nodeIdentity{Format: dirFormat, ID: rand.Text(), Secret: cmp.Or(secret, auth.NewSecret()), Restored: true}
	if _, err := auth.NewIdentity(self.Secret); err != nil {
		return err
	}
	file, err := os.Open(backup)
	if err != nil {
		return err
	}
	defer file.Close()
	saved, err := verifyBackup(file)
	if err != nil {
		return err
	}
	if holdsNode(dir) {
		return space.ErrExists.Errorf("%s already holds a node's data; restore into a new directory", dir)
	}
	d, err := openDataDir(dir)
	if err != nil {
		return err
	}
	defer d.close() //nolint:errcheck // it only unlocks
	if d.self.ID != "" {
		return space.ErrExists.Errorf("%s already holds a node's data; restore into a new directory", dir)
	} else if err := replica.Seed(d.raftPath(), loneVoter(self.ID), saved); err != nil {
		return errors.Join(fmt.Errorf("restoring %s: %w", backup, err), os.RemoveAll(d.raftPath()))
	}
	d.self = self
	return d.saveIdentity()
}

// loneVoter has a stand-in for an address, which the node replaces as it starts.
func loneVoter(id string) replica.Member {
	return replica.Member{ID: id, Address: "127.0.0.1:0", Voter: true}
}

// Recover makes a stopped node the one voter of its cluster, for when a majority
// is gone for good. Writes that had not reached this node are lost. The node
// gets a new ID, so that its former peers cannot overrule it if they return.
func Recover(dir string) error {
	if !exists(filepath.Join(dir, raftDir)) {
		return space.ErrInvalid.Errorf("%s holds no node's data", dir)
	}
	d, err := openDataDir(dir)
	if err != nil {
		return err
	}
	defer d.close() //nolint:errcheck // it only unlocks
	id := rand.Text()
	if err := replica.Recover(d.raftPath(), loneVoter(id)); err != nil {
		return withWayOut(err)
	}
	d.self.ID, d.self.Seeds, d.self.Founding = id, nil, false
	return d.saveIdentity()
}
