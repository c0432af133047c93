package store

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A waiter is a blocked read, take or claim. Waiters are replicated state, so
// the command that brings a match serves them in the same commit.
type waiter struct {
	id       uint64
	session  *session
	seq      uint64
	retry    space.Command // the operation that waits, alone
	reply    space.Reply   // so far: its last result is empty
	deadline space.Instant // 0 is never
	// listening is cleared while the client is out of touch, so that nothing
	// is handed to a caller who may be gone.
	listening bool
	search    space.Search // derived from retry
}

func (w *waiter) handle() uint64 { return w.id }
func (w *waiter) alarm() alarm   { return alarm{w.deadline, w.id, w} }
func (w *waiter) ring(s *Store)  { s.endWait(w, nil) }

// A waitList holds the waiters that are listening.
type waitList struct {
	readers, takers templateIndex[*waiter]
	// polled waiters depend on more than an entry becoming ready. They are
	// rare, and are tried again after every command.
	polled []*waiter
	count  int
}

// indexOf returns where w is filed, or nil if it is polled.
func (l *waitList) indexOf(w *waiter) *templateIndex[*waiter] {
	read, isRead := w.retry.Ops[0].(space.ReadOp)
	switch {
	case w.search.IfExists || w.retry.Txn != 0 || read.Status&^space.Ready != 0:
		return nil
	case isRead:
		return &l.readers
	default:
		return &l.takers
	}
}

func (s *Store) startWait(from *session, seq uint64, cmd *space.Command, reply space.Reply) {
	w := &waiter{id: s.newHandle(), session: from, seq: seq, retry: *cmd, reply: reply}
	w.retry.Ops = cmd.Ops[len(cmd.Ops)-1:]
	w.retry = detached(w.retry, (*wire.Coder).Command)
	if cmd.Wait != space.Forever {
		w.deadline = s.now.Clock.Add(cmd.Wait)
	}
	s.addWaiter(w)
	s.listen(w, true)
}

func (s *Store) addWaiter(w *waiter) {
	w.search, _ = space.SearchOf(w.retry.Ops[0])
	w.session.waiters[w.seq] = w
	if w.deadline != 0 {
		s.alarms.Set(w.alarm())
	}
}

func (s *Store) listen(w *waiter, listening bool) {
	if w.listening == listening {
		return
	}
	l := &s.waiting
	index := l.indexOf(w)
	switch w.listening = listening; {
	case listening && index == nil:
		l.polled = oldestFirst(append(l.polled, w))
	case listening:
		index.add(s.hasher, w, w.search.Templates)
	case index == nil:
		l.polled = slices.DeleteFunc(l.polled, func(other *waiter) bool { return other == w })
	default:
		index.remove(s.hasher, w, w.search.Templates)
	}
	if listening {
		l.count++
	} else {
		l.count--
	}
}

func (s *Store) dropWaiter(w *waiter) {
	s.listen(w, false)
	s.alarms.Delete(w.alarm())
	delete(w.session.waiters, w.seq)
}

// endWait answers w. If earlier operations of its command were applied, their
// results must arrive, so a refusal is left for the caller's next command.
func (s *Store) endWait(w *waiter, refusal *space.Error) {
	s.dropWaiter(w)
	w.reply.Clock = s.now.Clock
	if refusal != nil && len(w.reply.Results) == 1 {
		s.answer(w.session, wire.Response{Seq: w.seq, Err: refusal}, false)
	} else {
		s.answer(w.session, wire.Response{Seq: w.seq, Reply: w.reply}, len(w.reply.Results) == 1 && isTake(&w.retry))
	}
}

// retry runs w's operation again, and answers it if the wait is over.
func (s *Store) retry(w *waiter) {
	if !w.listening {
		return
	}
	reply, unmet, refusal := s.runOnce(w.session, &w.retry)
	if refusal == nil && unmet {
		return
	} else if refusal == nil {
		w.reply.Results[len(w.reply.Results)-1] = reply.Last()
	}
	s.endWait(w, refusal)
}

// wake serves the waiters that the last commands have made able to go on.
// Readers go first, so that a taker does not snatch an entry from under them,
// and otherwise the longest wait wins.
func (s *Store) wake() {
	e, l := &s.effects, &s.waiting
	for done := 0; l.count > 0; {
		woken, unblocked, answered := e.woken[done:], e.unblocked, len(s.deliveries)
		done, e.unblocked = len(e.woken), nil
		s.wakeReaders(woken)
		for _, r := range woken {
			s.offer(r)
		}
		for _, t := range unblocked {
			s.wakeAll(t)
		}
		for _, w := range slices.Clone(l.polled) {
			s.retry(w)
		}
		if len(s.deliveries) == answered {
			break
		}
	}
	e.woken, e.unblocked = recycle(e.woken), recycle(e.unblocked)
}

func (s *Store) wakeReaders(woken []*record) {
	var readers []*waiter
	for _, r := range woken {
		readers = oldestFirst(s.waiting.readers.appendCandidates(s, readers[:0], r))
		for _, w := range readers {
			if s.matchesAny(w.search.Templates, r) {
				s.retry(w)
			}
		}
	}
}

// offer wakes takers that match r, one at a time, until r is gone.
func (s *Store) offer(r *record) {
	for tried := uint64(0); ; {
		var next *waiter
		for shape := range s.waiting.takers.shapes(s, r.home()) {
			bucket := shape.bucket(s.hasher, r)
			from, _ := slices.BinarySearchFunc(bucket, tried+1, compareHandle)
			i := slices.IndexFunc(bucket[from:], func(w *waiter) bool { return s.matchesAny(w.search.Templates, r) })
			if i >= 0 && (next == nil || bucket[from+i].id < next.id) {
				next = bucket[from+i]
			}
		}
		if next == nil || s.record(r.id) != r || r.key != "" && r.typ.keys[r.key] != nil {
			return
		}
		tried = next.id
		s.retry(next)
	}
}

// wakeAll tries everyone who waits on t, for changes that no one record
// stands for: a freed key or limit, or the end of a queue.
func (s *Store) wakeAll(t *table) {
	if t.count(space.Ready) == 0 && t.queue == nil {
		return
	}
	var waiters []*waiter
	collect := func(index *templateIndex[*waiter]) {
		for shape := range index.shapes(s, t) {
			for _, bucket := range shape.buckets {
				waiters = append(waiters, bucket...)
			}
		}
	}
	if collect(&s.waiting.takers); t.queue != nil {
		collect(&s.waiting.readers)
	}
	for _, w := range oldestFirst(waiters) {
		s.retry(w)
	}
}
