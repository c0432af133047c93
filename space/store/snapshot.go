package store

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// SnapshotVersion is the version of the format that snapshots are written in.
//
// A snapshot is a series of frames: the version; the counters, holds,
// subscriptions and sessions; the receipts; and the records. The last two are
// each in chunks, by rising id, and end with an empty frame. Two stores in the
// same state write the same bytes.
const SnapshotVersion = 1

const chunkSize = 256 << 10

// A Snapshot is the state of a store at one moment. It may be written while
// the store goes on.
type Snapshot struct {
	head     []byte
	receipts []*receipt
	pages    []*page
}

// coding adapts a function to wire.Message.
type coding func(*wire.Coder)

func (f coding) Code(c *wire.Coder) { f(c) }

// Snapshot captures the state. It copies and encodes no entry, so it is quick.
func (s *Store) Snapshot() *Snapshot {
	version := uint32(SnapshotVersion)
	head := wire.AppendFrame(nil, coding(func(c *wire.Coder) { wire.Uint(c, &version) }))
	return &Snapshot{wire.AppendFrame(head, coding(s.codeHead)), slices.Collect(maps.Values(s.receipts)), s.records.freeze()}
}

// Save writes the snapshot.
func (snap *Snapshot) Save(w io.Writer) error {
	slices.SortFunc(snap.receipts, func(a, b *receipt) int { return cmp.Compare(a.id, b.id) })
	slices.SortFunc(snap.pages, func(a, b *page) int { return cmp.Compare(a.first, b.first) })
	if _, err := w.Write(snap.head); err != nil {
		return err
	} else if err := writeChunks(w, snap.receipts, (*receipt).code); err != nil {
		return err
	}
	return writeChunks(w, snap.pages, func(p *page, c *wire.Coder) {
		for _, r := range p.slots {
			if r != nil {
				flat := flatten(r)
				flat.code(c)
			}
		}
	})
}

func writeChunks[T any](w io.Writer, items []T, code func(T, *wire.Coder)) error {
	var frame []byte
	for last := false; !last; {
		last = len(items) == 0
		frame = wire.AppendFrame(frame[:0], coding(func(c *wire.Coder) {
			for ; len(items) > 0 && len(c.Encoded()) < chunkSize; items = items[1:] {
				code(items[0], c)
			}
		}))
		if _, err := w.Write(frame); err != nil {
			return err
		}
	}
	return nil
}

// readChunks calls decode for each item that writeChunks wrote.
func readChunks(r *bufio.Reader, decode func(*wire.Coder)) (err error) {
	for more := true; more && err == nil; {
		err = wire.Receive(r, math.MaxInt32, coding(func(c *wire.Coder) {
			for more = c.More(); c.More(); {
				decode(c)
			}
		}))
	}
	return err
}

// Restore reads what Save wrote. The caller checks that it is undamaged.
func Restore(from io.Reader) (*Store, error) {
	s, r := New(), bufio.NewReaderSize(from, chunkSize)
	var version uint32
	if err := wire.Receive(r, 8, coding(func(c *wire.Coder) { wire.Uint(c, &version) })); err != nil {
		return nil, fmt.Errorf("reading a snapshot's version: %w", err)
	} else if version != SnapshotVersion {
		return nil, fmt.Errorf("the snapshot has format %d, and this build reads format %d: run a newer release", version, SnapshotVersion)
	}
	err := wire.Receive(r, math.MaxInt32, coding(s.codeHead))
	if err == nil {
		err = readChunks(r, func(c *wire.Coder) {
			kept := new(receipt)
			kept.code(c)
			s.addReceipt(kept)
		})
	}
	if err == nil {
		err = readChunks(r, func(c *wire.Coder) {
			var flat flatRecord
			flat.code(c)
			c.Fail(s.load(&flat))
		})
	}
	if err != nil {
		return nil, fmt.Errorf("reading a snapshot: %w", err)
	}
	return s, nil
}

// each codes a list of objects. When it decodes one, it hands it to add.
func each[T any](c *wire.Coder, list []*T, code func(*T), add func(*T)) {
	wire.Slice(c, &list, math.MaxInt32, func(c *wire.Coder, p **T) {
		if c.Decoding() {
			*p = new(T)
		}
		if code(*p); c.Decoding() {
			add(*p)
		}
	})
}

func (s *Store) codeHead(c *wire.Coder) {
	wire.Int(c, &s.now.Clock)
	c.Ints(&s.now.Wall, &s.ledger.written, &s.ledger.taken, &s.ledger.expired, &s.ledger.cancelled)
	wire.Uint(c, &s.term)
	wire.Uint(c, &s.lastHandle)
	wire.Uint(c, &s.lastSession)
	wire.Uint(c, &s.lastID)
	each(c, inOrder(s.holds), func(h *hold) { h.code(c) }, s.addHold)
	each(c, oldestFirst(slices.Collect(maps.Values(s.queues))), func(q *subscription) { s.codeSubscription(c, q) }, s.addSubscription)
	each(c, inOrder(s.sessions), func(client *session) { s.codeSession(c, client) }, s.addSession)
}

func (h *hold) code(c *wire.Coder) {
	wire.Uint(c, &h.id)
	c.Flags(&h.isTxn, &h.batch)
	c.String(&h.owner)
	c.String(&h.worker)
	wire.Int(c, &h.attempts)
	wire.Int(c, &h.lease)
	wire.Int(c, &h.deadline)
}

func (r *receipt) code(c *wire.Coder) {
	wire.Uint(c, &r.id)
	c.String(&r.key.principal)
	c.String(&r.key.key)
	c.String(&r.fingerprint)
	c.Reply(&r.reply)
	wire.Int(c, &r.deadline)
}

func (s *Store) codeSubscription(c *wire.Coder, q *subscription) {
	txn := holdID(q.txn)
	c.Subscription(&q.SubscribeOp)
	c.String(&q.owner)
	c.Flags(&q.overflowed)
	for _, n := range []*uint64{&q.id, &txn, &q.session, &q.seq} {
		wire.Uint(c, n)
	}
	wire.Uint(c, &q.trimmed)
	if wire.Int(c, &q.deadline); c.Decoding() {
		q.txn, q.table = s.holds[txn], s.newTable(q.Name)
		q.table.queue = q
	}
}

func holdID(h *hold) uint64 {
	if h == nil {
		return 0
	}
	return h.id
}

func (s *Store) codeSession(c *wire.Coder, client *session) {
	var principal string
	if c.Decoding() {
		*client = *newSession()
	} else {
		principal = client.principal.Value()
	}
	wire.Uint(c, &client.id)
	c.String(&principal)
	client.principal = unique.Make(principal)
	c.String(&client.digest)
	wire.Uint(c, &client.conn)
	wire.Int(c, &client.deadline)
	if c.Flags(&client.absent, &client.metered); c.Decoding() && client.metered {
		s.meter(client, objectOverhead, 0)
	}
	answers := inOrder(client.answers)
	wire.Slice(c, &answers, math.MaxInt32, func(c *wire.Coder, a *answer) {
		a.Code(c)
		if a.code(c, &a.last); c.Decoding() {
			s.remember(client, *a)
		}
	})
	var listening bool
	each(c, inOrder(client.waiters), func(w *waiter) {
		listening = w.listening
		wire.Uint(c, &w.id)
		wire.Uint(c, &w.seq)
		c.Command(&w.retry)
		c.Reply(&w.reply)
		wire.Int(c, &w.deadline)
		w.refund.code(c, &listening)
	}, func(w *waiter) {
		if err := w.retry.Validate(); err != nil {
			c.Fail(err)
			return
		}
		w.session = client
		s.addWaiter(w)
		s.listen(w, listening)
	})
}

func (s *Store) addSession(c *session) {
	if s.sessions[c.id] = c; c.deadline == 0 {
		s.byConn[c.conn] = c
	} else {
		s.alarms.Set(c.alarm())
	}
}

// A flatRecord is a record with names and ids in place of pointers.
type flatRecord struct {
	record
	extra                   extras
	typeName, writer, queue string
	hold                    uint64
	readers                 []uint64
	steps                   []space.Step
}

func flatten(r *record) flatRecord {
	flat := flatRecord{record: *r, extra: *r.extras, typeName: r.typ.name, writer: r.writer.Value(), hold: holdID(r.hold), steps: r.trail.steps()}
	if r.queue != nil {
		flat.queue = r.queue.table.name
	}
	for _, txn := range r.readers {
		flat.readers = append(flat.readers, txn.id)
	}
	return flat
}

func (f *flatRecord) hasExtras() bool {
	x := &f.extra
	return x.key != "" || x.unique != "" || x.expires != 0 || x.readyAt != 0 || x.session != 0 || f.queue != "" || len(f.readers) > 0
}

func (f *flatRecord) code(c *wire.Coder) {
	wire.Uint(c, &f.id)
	c.String(&f.typeName)
	c.Fields(&f.fields)
	wire.Int(c, &f.wall)
	wire.Int(c, &f.clock)
	c.String(&f.writer)
	wire.Uint(c, &f.hold)
	wire.Uint(c, &f.version)
	wire.Int(c, &f.attempt)
	wire.Int(c, &f.priority)
	wire.Uint(c, &f.status)
	hasExtras, hasTrail := f.hasExtras(), len(f.steps) > 0
	if c.Flags(&f.suspect, &hasExtras, &hasTrail); hasTrail {
		c.Trail(&f.steps)
	}
	if hasExtras {
		c.String(&f.extra.key)
		c.String(&f.extra.unique)
		wire.Int(c, &f.extra.expires)
		wire.Int(c, &f.extra.readyAt)
		wire.Uint(c, &f.extra.session)
		wire.Slice(c, &f.readers, math.MaxInt32, wire.Uint[uint64])
		c.String(&f.queue)
		c.Change(&f.extra.change)
	}
}

func (s *Store) load(f *flatRecord) error {
	r := new(f.record)
	r.typ, r.fields, r.writer = s.table(f.typeName), f.fields.Clone(), unique.Make(f.writer)
	r.hold, r.trail, r.extras = s.holds[f.hold], trailOf(f.steps), noExtras
	if f.hasExtras() {
		r.extras = new(f.extra)
		r.key, r.unique, r.queue = strings.Clone(r.key), strings.Clone(r.unique), s.queues[f.queue]
		for _, id := range f.readers {
			r.readers = append(r.readers, s.holds[id])
		}
	}
	held := r.is(space.Claimed | space.Uncommitted)
	if !r.is(space.AnyStatus|space.Uncommitted) || held != (r.hold != nil) || (f.queue != "") != (r.queue != nil) || slices.Contains(r.readers, nil) {
		return fmt.Errorf("entry %s is inconsistent", r.id)
	}
	s.swap(nil, r)
	return nil
}
