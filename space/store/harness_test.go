package store

import (
	"bytes"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// A driver is a store with one client, which has every right.
type driver struct {
	*Store
	t    testing.TB
	conn Conn
	seq  uint64
}

func newDriver(t testing.TB) *driver {
	d := &driver{Store: New(), t: t, conn: FirstConn(1)}
	d.Elect(1, Stamp{space.Instant(epoch), epoch})
	d.Apply(d.conn, &wire.Request{Kind: wire.Attach})
	d.Deliveries()
	return d
}

// submit applies a command, and returns all that it causes to be delivered.
func (d *driver) submit(cmd space.Command) []Delivery {
	d.seq++
	d.Apply(d.conn, &wire.Request{Seq: d.seq, Confirmed: []uint64{d.seq - 1}, Command: cmd})
	return d.Deliveries()
}

// must applies a command that is to succeed at once.
func (d *driver) must(cmd space.Command) space.Reply {
	out := d.submit(cmd)
	if len(out) == 0 || out[0].Err != nil {
		d.t.Fatalf("%.200v was answered with %v", cmd, out)
	}
	return out[0].Reply
}

func (d *driver) do(ops ...space.Op) space.Result { return d.must(space.Command{Ops: ops}).Last() }

func (d *driver) pass(elapsed time.Duration) {
	d.Advance(Stamp{d.now.Clock.Add(elapsed), d.now.Wall + int64(elapsed)})
}

func saved(t testing.TB, snap *Snapshot) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := snap.Save(&b); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func restored(t testing.TB, snapshot []byte) *Store {
	t.Helper()
	s, err := Restore(bytes.NewReader(snapshot))
	if err != nil {
		t.Fatal(err)
	}
	return s
}
