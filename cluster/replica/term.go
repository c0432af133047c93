package replica

import (
	"context"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const (
	// maxBatchBytes closes a batch. A single request may exceed it.
	maxBatchBytes = 512 << 10
	// maxInFlight limits the batches that are proposed but not applied. Raft
	// syncs all those that are waiting together. It is below the size of
	// raft's queue, so that proposing never blocks.
	maxInFlight = 8
	// minTick lets deadlines that are close together share a log entry.
	minTick = time.Millisecond
)

// A Term is one spell as leader. It gathers requests into batches, proposes
// them, and routes the responses.
//
// The machine's lock is taken before the term's.
type Term struct {
	ctx     context.Context
	cancel  context.CancelFunc
	number  uint64
	replica *Replica
	machine *machine
	elected chan struct{} // closed when the first batch has been applied
	tick    *time.Timer

	// Guarded by the machine's lock.
	conns    map[store.Conn]func(*wire.Response)
	lastConn store.Conn
	tickAt   space.Instant

	mu       sync.Mutex
	room     sync.Cond // signalled when open is proposed
	clock    clock
	last     space.Instant
	open     *batch
	due      bool // open is to be proposed even if it is empty
	inFlight []*batch
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// A Conn is a client's connection to a term.
type Conn struct {
	term *Term
	id   store.Conn
}

// Connect attaches a client to a session, or to a new one if that is 0. The
// digest is its token's, or empty for space.System. Responses go to deliver,
// which must neither block nor keep its argument.
func (t *Term) Connect(session uint64, digest string, deliver func(*wire.Response)) (Conn, error) {
	t.machine.mu.Lock()
	if digest != "" && !t.machine.store.Knows(digest) {
		t.machine.mu.Unlock()
		return Conn{}, store.ErrUnknownToken()
	}
	t.lastConn++
	c := Conn{t, t.lastConn}
	t.conns[c.id] = deliver
	t.machine.mu.Unlock()
	c.log(&wire.Request{Kind: wire.Attach, Session: session, Digest: digest})
	return c, nil
}

// Close reports that the client's connection is lost.
func (c Conn) Close() {
	c.term.machine.mu.Lock()
	_, attached := c.term.conns[c.id]
	delete(c.term.conns, c.id)
	c.term.machine.mu.Unlock()
	if attached {
		c.log(&wire.Request{Kind: wire.Detach})
	}
}

func (c Conn) log(req *wire.Request) {
	c.Submit(req, wire.Encode(req))
	c.Flush()
}

// Submit adds a valid request, with its encoding, to the open batch. It waits
// while that is full.
func (c Conn) Submit(req *wire.Request, encoded []byte) {
	t, r := c.term, request{c.id, req, encoded}
	isQuery := req.Kind == wire.Do && req.Command.ReadOnly()
	if isQuery && t.queryAtOnce(r) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.open.size > 0 && t.open.size+len(encoded) > maxBatchBytes && t.ctx.Err() == nil {
		if !t.propose() {
			t.room.Wait()
		}
	}
	if t.open.opened.IsZero() {
		t.open.opened = time.Now()
	}
	if isQuery {
		t.open.queries = append(t.open.queries, r)
	} else {
		t.open.add(r)
	}
}

// Flush proposes what has been submitted, now or as soon as there is room.
func (c Conn) Flush() {
	c.term.mu.Lock()
	defer c.term.mu.Unlock()
	c.term.propose()
}

// queryAtOnce answers a query without a round of consensus. That is safe if no
// other node can lead, and no deadline would change the answer.
func (t *Term) queryAtOnce(r request) bool {
	m := t.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	if at, ok := m.store.NextDeadline(); !m.soleVoter || m.term != t || ok && at <= m.clock.now().Clock {
		return false
	}
	m.served.count(r)
	m.store.Query(r.conn, r.Request)
	t.deliver(m.store.Deliveries())
	return true
}

// propose hands the open batch to raft, if there is reason and room. Its
// outcome is not awaited: a proposal fails only when the term is ending.
func (t *Term) propose() bool {
	b := t.open
	if len(t.inFlight) == maxInFlight || !t.due && len(b.requests)+len(b.queries) == 0 || t.ctx.Err() != nil {
		return false
	}
	if b.opened.IsZero() {
		b.opened = time.Now()
	}
	stamp := t.clock.now()
	t.last = max(stamp.Clock, t.last+1)
	stamp.Clock = t.last
	b.diskFull = t.replica.diskFull.Load()
	b.seal(t.number, stamp)
	t.open, t.due, t.inFlight = b.successor(), false, append(t.inFlight, b)
	t.replica.raft.Apply(b.data, 0)
	t.room.Broadcast()
	return true
}

// committed returns the proposed batch that has come back from the log as b,
// which saves decoding it. It returns nil for another leader's.
func (t *Term) committed(b *batch) *batch {
	if t == nil || b.term != t.number {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.inFlight) == 0 || t.inFlight[0].stamp != b.stamp {
		return nil
	}
	b, t.inFlight[0] = t.inFlight[0], nil
	t.inFlight = t.inFlight[1:]
	t.propose()
	return b
}

func (t *Term) deliver(deliveries []store.Delivery) {
	if t == nil {
		return
	}
	for i := range deliveries {
		d := &deliveries[i]
		if send := t.conns[d.Conn]; send != nil {
			send(&d.Response)
		}
		if d.Seq == 0 && d.Session == 0 {
			delete(t.conns, d.Conn)
		}
	}
}

// afterApply arranges a tick for the store's next deadline.
func (t *Term) afterApply() {
	m := t.machine
	if m.store.Term() != t.number {
		return
	}
	select {
	case <-t.elected:
	default:
		close(t.elected)
	}
	if at, ok := m.store.NextDeadline(); ok && (t.tickAt == 0 || at < t.tickAt) {
		t.tickAt = at
		t.tick.Reset(max(at.Sub(m.clock.now().Clock), minTick))
	}
}

// onTick logs the time, if a deadline is still due.
func (t *Term) onTick() {
	m := t.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	t.tickAt = 0
	if at, ok := m.store.NextDeadline(); !ok || at > m.clock.now().Clock {
		t.afterApply()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = true
	t.propose()
}

// beginTerm starts a term on a machine that has applied all earlier ones.
func (r *Replica) beginTerm(number uint64) *Term {
	t := &Term{
		number: number, replica: r, machine: r.machine, elected: make(chan struct{}), open: new(batch), due: true,
		conns: map[store.Conn]func(*wire.Response){}, lastConn: store.FirstConn(number),
	}
	t.ctx, t.cancel = context.WithCancel(r.ctx)
	t.room.L, t.tick = &t.mu, time.AfterFunc(space.Forever, t.onTick)
	r.changing.Lock() // the last term may still be changing the members
	defer r.changing.Unlock()
	r.machine.setSoleVoter(r.isSoleVoter())

	m := r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	m.clock.takeOver(m.store.Now())
	m.term, t.clock, t.last = t, m.clock, m.store.Now().Clock
	if m.store.Term() == 0 {
		// In the first batch, so that no client finds a space without tokens.
		for _, req := range []*wire.Request{{Kind: wire.Attach}, {Seq: 1, Command: r.config.Genesis}, {Kind: wire.Close}} {
			t.open.add(request{t.lastConn, req, wire.Encode(req)})
		}
	}
	t.propose()
	return t
}

func (t *Term) end() {
	t.cancel()
	t.machine.mu.Lock()
	defer t.machine.mu.Unlock()
	t.machine.term = nil
	t.tick.Stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.room.Broadcast()
}
