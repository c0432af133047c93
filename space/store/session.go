package store

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// How long a client may be out of touch before it loses its ephemeral entries
// and subscriptions, and then its session.
const (
	presenceGrace = 5 * time.Second
	sessionLease  = 10 * time.Minute
)

// A session is one client. It remembers each answer until the client confirms
// it, so that a request that is sent again is answered, not applied, again.
//
// A confirmed request cannot come back: a client sends each request once a
// connection, and only the session's latest connection is heard.
type session struct {
	id        uint64
	principal unique.Handle[string]
	digest    string
	conn      Conn
	// deadline is 0 while conn is open. The lease costs no log entries until
	// the leader reports the connection lost.
	deadline space.Instant
	absent   bool // its presenceGrace has passed
	metered  bool // its token was a reader when it began
	answers  map[uint64]answer
	waiters  map[uint64]*waiter

	ephemeral map[space.ID]struct{} // derived from the records
	inFlight  int64                 // derived: its part of its token's share
}

type answer struct {
	wire.Response
	refund
}

func (a *answer) size() int64 {
	if a.Err != nil {
		return int64(recordOverhead + len(a.Err.Message))
	}
	return replySize(a.Reply)
}

func (c *session) alarm() alarm { return alarm{c.deadline, c.id, c} }

func (c *session) ring(s *Store) {
	if c.absent {
		s.endSession(c)
		return
	}
	c.absent = true
	s.reschedule(c, &c.deadline, s.now.Clock.Add(sessionLease))
	s.dropEphemeral(c)
}

func newSession() *session {
	return &session{answers: map[uint64]answer{}, waiters: map[uint64]*waiter{}, ephemeral: map[space.ID]struct{}{}}
}

// Apply applies a logged request that came from conn. Its command must be
// valid. The store keeps no reference to the request's memory.
func (s *Store) Apply(conn Conn, req *wire.Request) {
	if from := s.byConn[conn]; req.Kind == wire.Attach {
		s.attach(conn, req)
	} else if from != nil {
		s.serve(from, req)
	}
	s.settle()
}

// Query answers a request whose command is ReadOnly, and changes no state.
func (s *Store) Query(conn Conn, req *wire.Request) {
	if from := s.byConn[conn]; from != nil {
		reply, _, refusal := s.run(from, &req.Command)
		s.send(conn, wire.Response{Seq: req.Seq, Reply: reply, Err: refusal})
	}
}

// settle finishes what a request or an alarm has set off.
func (s *Store) settle() {
	// A waiter may take a token. No snapshot would keep the note of that.
	for again := true; again; again = s.catalog.revoked {
		s.evictRevoked()
		s.wake()
	}
	s.sweepTables()
}

// evictRevoked ends the sessions, transactions and ad-hoc subscriptions of tokens
// that have gone.
func (s *Store) evictRevoked() {
	for s.catalog.revoked { // a token may be an ephemeral entry of an evicted session
		s.catalog.revoked = false
		for _, c := range inOrder(s.sessions) {
			if c.digest != "" && s.catalog.names[c.digest] != c.principal.Value() {
				s.send(c.conn, wire.Response{Err: space.ErrUnauthenticated.Errorf("token %q was revoked", c.principal.Value())})
				s.always(func() { s.endSession(c) })
			}
		}
		for _, h := range inOrder(s.holds) {
			if h.isTxn && s.isGone(h.owner) {
				s.always(func() { s.abort(h) })
			}
		}
		s.always(func() { s.endSubscriptions(func(q *subscription) bool { return !q.Durable && s.isGone(q.owner) }) })
	}
}

func (s *Store) isGone(principal string) bool {
	return principal != space.System && s.catalog.tokens[principal] == nil
}

// inOrder returns the values of m by rising key.
func inOrder[V any](m map[uint64]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (s *Store) serve(from *session, req *wire.Request) {
	for _, seq := range req.Confirmed {
		s.forget(from, seq)
	}
	switch req.Kind {
	case wire.Do:
		s.do(from, req)
	case wire.Interrupt:
		if w := from.waiters[req.Seq]; w != nil {
			s.endWait(w, nil)
		}
	case wire.Abandon:
		s.abandon(from, req.Seq)
	case wire.Close:
		s.send(from.conn, wire.Response{})
		s.always(func() { s.endSession(from) })
	case wire.Detach:
		s.detach(from, s.now.Clock)
	case wire.Attach:
	}
}

func (s *Store) do(from *session, req *wire.Request) {
	if given, ok := from.answers[req.Seq]; ok {
		s.send(from.conn, given.Response)
	} else if w := from.waiters[req.Seq]; w != nil {
		s.listen(w, true)
		s.retry(w)
	} else if refusal := s.admitCall(from, &req.Command); refusal != nil {
		// Remembering this would take room. A client that repeats it has not heard it.
		s.send(from.conn, wire.Response{Seq: req.Seq, Err: refusal})
	} else if req.Command.Wait > 0 && s.waiting.count >= space.MaxBlocked {
		refusal := space.ErrFull.Errorf("%d calls are waiting already, which is the limit", space.MaxBlocked)
		s.answer(from, wire.Response{Seq: req.Seq, Err: refusal}, refund{})
	} else if reply, unmet, refusal := s.runOnce(from, &req.Command); unmet && req.Command.Wait > 0 {
		s.startWait(from, req.Seq, &req.Command, reply)
	} else {
		s.answer(from, wire.Response{Seq: req.Seq, Reply: reply, Err: refusal}, s.refundOf(&req.Command, reply))
	}
}

func (s *Store) answer(to *session, r wire.Response, due refund) {
	s.remember(to, answer{r, due})
	s.send(to.conn, r)
}

func (s *Store) remember(c *session, a answer) {
	if c.answers[a.Seq] = a; c.metered {
		s.meter(c, a.size(), 0)
	}
}

func (s *Store) forget(c *session, seq uint64) {
	if c.metered {
		if a, ok := c.answers[seq]; ok {
			s.meter(c, -a.size(), 0)
		}
	}
	delete(c.answers, seq)
}

func (s *Store) attach(conn Conn, req *wire.Request) {
	principal, known := s.catalog.names[req.Digest]
	if req.Digest == "" {
		principal = space.System
	} else if !known {
		s.send(conn, wire.Response{Err: ErrUnknownToken()})
		return
	}
	c := s.sessions[req.Session]
	if conn < FirstConn(s.term) || s.byConn[conn] != nil || c != nil && c.conn >= conn {
		return // a straggler from a connection that has since been replaced
	}
	if c == nil || c.digest != req.Digest {
		// Ids follow the clock, so that a restored cluster never reissues one.
		s.lastSession = max(s.lastSession+1, uint64(s.now.Clock))
		c = newSession()
		c.id, c.principal, c.digest = s.lastSession, unique.Make(principal), strings.Clone(req.Digest)
		if c.metered = s.isReader(principal); c.metered {
			s.shed(principal)
			s.meter(c, objectOverhead, 0)
		}
		s.sessions[c.id] = c
	}
	s.detach(c, s.now.Clock)
	s.reschedule(c, &c.deadline, 0)
	c.conn, c.absent, s.byConn[conn] = conn, false, c
	s.send(conn, wire.Response{Session: c.id})
}

// ErrUnknownToken returns the refusal of a token that the space does not have.
func ErrUnknownToken() *space.Error {
	return space.ErrUnauthenticated.Errorf("the token is wrong or was revoked; a working URL is in admin.url, in the node's data directory")
}

// detach starts a session's lease, as of now.
func (s *Store) detach(c *session, now space.Instant) {
	delete(s.byConn, c.conn)
	for _, w := range inOrder(c.waiters) { // the oldest is the cheapest to remove
		s.listen(w, false)
	}
	if c.absent {
		s.reschedule(c, &c.deadline, max(c.deadline, now.Add(presenceGrace)))
	} else {
		s.reschedule(c, &c.deadline, now.Add(presenceGrace))
	}
}

func (s *Store) dropEphemeral(c *session) {
	s.endSubscriptions(func(q *subscription) bool { return q.session == c.id })
	for _, id := range slices.Sorted(maps.Keys(c.ephemeral)) {
		s.remove(s.record(id), space.Expired)
	}
}

func (s *Store) endSession(c *session) {
	for _, w := range inOrder(c.waiters) {
		s.dropWaiter(w)
	}
	if c.metered {
		s.meter(c, -c.inFlight, 0)
	}
	s.dropEphemeral(c)
	s.alarms.Delete(c.alarm())
	delete(s.byConn, c.conn)
	delete(s.sessions, c.id)
}
