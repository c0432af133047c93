package store

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// The caps of subscriptions that set none.
const (
	adHocQueueBytes   = 32 << 20
	durableQueueBytes = 256 << 20
)

// A subscription copies changes into its own table.
type subscription struct {
	terms
	id         uint64
	table      *table
	seq        uint64
	trimmed    space.Position
	overflowed bool

	// Derived from the above.
	full     bool  // it is in Store.fullQueues
	overhead int64 // the size of its terms
	charged  int64 // to its owner's share

	notices []notice // empty, except during publish
}

// terms are the parts of a subscription that subscribing again replaces.
type terms struct {
	space.SubscribeOp
	owner    string
	txn      *hold         // that it ends with
	session  uint64        // that it ends with
	deadline space.Instant // of its lease; 0 if it has none
}

func (q *subscription) handle() uint64 { return q.id }
func (q *subscription) alarm() alarm   { return alarm{q.deadline, q.id, q} }
func (q *subscription) ring(s *Store)  { s.endSubscription(q) }

func (q *subscription) permit(a *authority) error {
	if redeploys := q.Durable && a.deploys() && a.platform; !redeploys && !a.owns(q.owner) {
		return space.ErrDenied.Errorf("subscription %s belongs to another token", q.Name)
	}
	return nil
}

// errGap says why q has overflowed.
func (s *Store) errGap(q *subscription) error {
	if s.isReader(q.owner) {
		return space.ErrGap.Errorf("subscription %s has missed changes: it fell more than %d bytes behind, or the watches of token %q, which may only read, "+
			"filled its eighth of the quota", q.Name, q.MaxBytes, q.owner)
	}
	return space.ErrGap.Errorf("subscription %s fell more than %d bytes behind, and has missed changes", q.Name, q.MaxBytes)
}

func (s *Store) queue(c *call, name string) (*subscription, error) {
	q := s.queues[name]
	if q == nil {
		return nil, space.ErrNotFound.Errorf("there is no subscription %.80s: it was ended, or its lease ran out", name)
	}
	return q, s.permitQueue(&c.authority, q)
}

// permitChange checks the replacing or ending of a subscription.
func (q *subscription) permitChange(a *authority) error {
	if q.Durable && !a.deploys() {
		return errNotDeployer(a)
	}
	return cmp.Or(q.permit(a), q.permitBuiltIn(a))
}

// permitBuiltIn keeps every token away from the subscriptions with which the
// nodes watch the platform's own state, such as the audit log's.
func (q *subscription) permitBuiltIn(a *authority) error {
	watchesState := func(t space.Template) bool { return strings.HasPrefix(t.Type, "space.") }
	if a.grants != nil && q.owner == space.System && slices.ContainsFunc(q.Templates, watchesState) {
		return space.ErrDenied.Errorf("subscription %s belongs to the platform", q.Name)
	}
	return nil
}

func errNotDeployer(a *authority) error {
	return space.ErrDenied.Errorf("token %q lacks the deploy grant, which a durable subscription needs", a.principal)
}

func (s *Store) subscribe(c *call, op space.SubscribeOp, result *space.Result) error {
	next, err := s.termsOf(c, op)
	if err != nil {
		return err
	}
	q, err := s.queue(c, op.Name)
	if q == nil && !op.Renew {
		if s.hasSpentShare(next.owner) {
			return s.errShare(next.owner)
		}
		return s.newSubscription(c, next, result)
	} else if err != nil {
		return err
	} else if err := q.permitChange(&c.authority); err != nil {
		return err
	}
	was, overhead := q.terms, q.overhead
	s.setTerms(q, next)
	s.onRollback(func() { s.setTerms(q, was) })
	if q.overhead > overhead && s.hasSpentShare(q.owner) {
		return s.errShare(q.owner)
	}
	result.Count = int64(q.seq)
	return nil
}

func (s *Store) termsOf(c *call, op space.SubscribeOp) (terms, error) {
	if op.Durable && !c.deploys() {
		return terms{}, errNotDeployer(&c.authority)
	} else if op.Follow && c.lastWrite == 0 {
		return terms{}, space.ErrInvalid.Errorf("a subscription can follow only an entry that its command has written")
	}
	t := terms{SubscribeOp: detached(op, (*wire.Coder).Subscription), owner: c.writer.Value(), txn: c.txn}
	for i, template := range t.Templates {
		if template.Type != "" {
			access := space.ReadAccess
			if op.Consume {
				access = space.TakeAccess
			}
			if err := s.permit(&c.authority, access, template.Type); err != nil {
				return terms{}, err
			}
		}
		if op.Follow {
			t.Templates[i].ID = c.lastWrite
		}
	}
	t.On, t.MaxBytes = cmp.Or(op.On, space.Arrivals), cmp.Or(op.MaxBytes, adHocQueueBytes)
	switch {
	case op.Durable:
		t.MaxBytes = cmp.Or(op.MaxBytes, durableQueueBytes)
	case op.Lease > 0:
		t.deadline = s.now.Clock.Add(op.Lease)
	default:
		t.session = c.session.id
	}
	if !c.deploys() {
		t.MaxBytes = min(t.MaxBytes, adHocQueueBytes)
	}
	return t, nil
}

// detached returns a deep copy of v, which keeps no log entry in memory.
func detached[T any](v T, code func(*wire.Coder, *T)) (clone T) {
	var encoder wire.Coder
	code(&encoder, &v)
	decoder := wire.Decoder(encoder.Encoded())
	code(&decoder, &clone)
	return clone
}

func (s *Store) newSubscription(c *call, t terms, result *space.Result) error {
	q := s.makeSubscription(t, s.newHandle())
	s.addSubscription(q)
	s.onRollback(func() { s.dropSubscription(q) })
	if !t.Existing {
		return nil
	}
	seeded := t.Templates[:len(t.Templates)-t.NewOnly]
	found, err := s.find(c, query{templates: seeded, access: space.ReadAccess, status: space.Live &^ space.Delayed, limit: math.MaxInt})
	found = slices.SortedFunc(slices.Values(found), func(a, b *record) int { return cmp.Compare(a.id, b.id) })
	owner := c.authority
	owner.platform = true // as in publish
	for _, r := range found {
		s.enqueue(q, space.Written, r)
		if t.Consume && r.is(space.Ready) && len(r.readers) == 0 && s.allows(&owner, space.TakeAccess, r.typ.name) {
			s.remove(r, space.Taken)
		}
	}
	result.Count = int64(q.seq)
	return err
}

func (s *Store) makeSubscription(t terms, id uint64) *subscription {
	q := &subscription{terms: t, id: id, table: s.newTable(t.Name)}
	q.table.queue = q
	return q
}

func (s *Store) setTerms(q *subscription, t terms) {
	s.dropSubscription(q)
	q.terms = t
	s.addSubscription(q)
}

func (s *Store) addSubscription(q *subscription) {
	s.queues[q.table.name] = q
	q.overhead = sizeOf(&q.SubscribeOp, (*wire.Coder).Subscription) + int64(objectOverhead*len(q.Templates))
	s.subscribers.edit(s.hasher, q, q.Templates, withListener)
	s.noteFullness(q)
	if q.txn != nil {
		q.txn.subscribed = true
	}
	if q.deadline != 0 {
		s.alarms.Set(q.alarm())
	}
}

func (s *Store) dropSubscription(q *subscription) {
	delete(s.queues, q.Name)
	delete(s.fullQueues, q)
	q.full = false
	s.chargeQueue(q, 0)
	s.subscribers.edit(s.hasher, q, q.Templates, withoutListener)
	s.alarms.Delete(q.alarm())
}

func (s *Store) unsubscribe(c *call, op space.UnsubscribeOp) error {
	q := s.queues[op.Name]
	if q == nil {
		return nil
	}
	err := q.permitChange(&c.authority)
	if err == nil {
		s.endSubscription(q)
	}
	return err
}

func (s *Store) endSubscription(q *subscription) {
	s.dropThrough(q, math.MaxUint64, activeGroup, sleepingGroup, deadGroup)
	s.dropSubscription(q)
	s.onRollback(func() { s.addSubscription(q) })
	s.stir(stirring{queue: q.table})
}

func (s *Store) endSubscriptions(ends func(*subscription) bool) {
	var ending []*subscription
	for _, q := range s.queues {
		if ends(q) {
			ending = append(ending, q)
		}
	}
	for _, q := range oldestFirst(ending) {
		s.endSubscription(q)
	}
}

func (s *Store) trim(c *call, op space.TrimOp) error {
	q, err := s.queue(c, op.Queue)
	if err != nil {
		return err
	}
	was := q.trimmed
	q.trimmed = max(was, s.dropThrough(q, op.Through, activeGroup, sleepingGroup))
	s.onRollback(func() { q.trimmed = was })
	return nil
}

// dropThrough removes the front of a queue, and returns the last position that
// it removed.
func (s *Store) dropThrough(q *subscription, through space.Position, groups ...uint64) (last space.Position) {
	front := recycle(s.scratch.found)
	for _, group := range groups {
		for position := range q.table.all.items(group, 0) {
			if space.Position(position) > through {
				break
			}
			last = max(last, space.Position(position))
			front = append(front, s.record(space.Position(position).ID()))
		}
	}
	for _, r := range front {
		s.replace(r, nil)
	}
	s.scratch.found = recycle(front)
	return last
}
