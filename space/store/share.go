package store

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A reader is a token that may only read. It cannot fill the space with entries,
// and these limits keep it from doing so with anything else.
const (
	// readerParts is how many readers it takes to use up the quota, or the
	// room for blocked calls.
	readerParts = 8
	// minInFlight is what a reader's calls may hold however small the quota.
	minInFlight = 4 * space.MaxCommandSize
	// maxReaderTxns is low because each transaction may lock every entry.
	maxReaderTxns = 16
	// objectOverhead is charged for a session, a blocked call, and each template
	// of a subscription.
	objectOverhead = 1 << 10
)

// A share is what one token holds besides entries. It is derived state.
type share struct {
	// stored is the size of its receipts and ad-hoc subscriptions. It is kept
	// for every token, since any may become a reader.
	stored int64
	// inFlight is the size of its metered sessions, with their unconfirmed
	// answers and their blocked calls.
	inFlight int64
	blocked  int
}

// charge adds to a token's share.
func (s *Store) charge(principal string, by share) {
	sum := s.shares[principal]
	sum.stored += by.stored
	sum.inFlight += by.inFlight
	sum.blocked += by.blocked
	if sum == (share{}) {
		delete(s.shares, principal)
	} else {
		s.shares[principal] = sum
	}
}

func (s *Store) isReader(principal string) bool {
	token := s.catalog.tokens[principal]
	if token == nil {
		return false
	}
	g := &token.Grants
	return len(g.Write) == 0 && len(g.Take) == 0 && !g.Host && !g.Deploy && !g.Admin
}

// hasSpentShare reports whether principal is a reader that may store no more.
func (s *Store) hasSpentShare(principal string) bool {
	return s.catalog.quota > 0 && s.isReader(principal) && s.shares[principal].stored >= s.catalog.quota/readerParts
}

func (s *Store) errShare(principal string) *space.Error {
	return space.ErrFull.Errorf("the watches and idempotency keys of token %q fill its share of %s, an eighth of the quota, as it may only read; "+
		"end some watches, or use another token", principal, humanize.IBytes(uint64(s.catalog.quota/readerParts)))
}

// chargeQueue makes size what q's owner is charged for it.
func (s *Store) chargeQueue(q *subscription, size int64) {
	s.charge(q.owner, share{stored: size - q.charged})
	q.charged = size
}

// sizeOf returns the size of v's encoding.
func sizeOf[T any](v *T, code func(*wire.Coder, *T)) int64 {
	var encoder wire.Coder
	code(&encoder, v)
	return int64(len(encoder.Encoded()))
}

// meter adds to what a metered session holds.
func (s *Store) meter(c *session, bytes int64, blocked int) {
	c.inFlight += bytes
	s.charge(c.principal.Value(), share{inFlight: bytes, blocked: blocked})
}

// meterWaiter charges for w, or with a sign of -1 stops.
func (s *Store) meterWaiter(w *waiter, sign int) {
	if !w.session.metered {
		return
	} else if sign > 0 {
		w.charged = objectOverhead + sizeOf(&w.retry, (*wire.Coder).Command) + replySize(w.reply)
	}
	s.meter(w.session, int64(sign)*w.charged, sign)
}

// admitCall refuses a command of a metered session whose token holds too much.
func (s *Store) admitCall(from *session, cmd *space.Command) *space.Error {
	if !from.metered {
		return nil
	}
	principal := from.principal.Value()
	s.shed(principal)
	switch {
	case s.shares[principal].inFlight > s.maxInFlight():
		return space.ErrFull.Errorf("the calls of token %q hold over %s, which is the limit for a token that may only read; make fewer at a time",
			principal, humanize.IBytes(uint64(s.maxInFlight())))
	case cmd.Wait > 0 && s.shares[principal].blocked >= space.MaxBlocked/readerParts:
		return space.ErrFull.Errorf("%d calls of token %q are waiting already, which is the limit for a token that may only read",
			space.MaxBlocked/readerParts, principal)
	default:
		return nil
	}
}

func (s *Store) maxInFlight() int64 { return max(s.catalog.quota/readerParts, minInFlight) }

// shed ends the sessions of a reader's lost clients if it is at a limit, so that
// they neither pile up nor lock out those that are there.
func (s *Store) shed(principal string) {
	if held := s.shares[principal]; held.inFlight <= s.maxInFlight() && held.blocked < space.MaxBlocked/readerParts {
		return
	}
	var lost []uint64
	for id, c := range s.sessions {
		if c.metered && c.deadline != 0 && c.principal.Value() == principal {
			lost = append(lost, id)
		}
	}
	slices.Sort(lost)
	for _, id := range lost {
		s.always(func() { s.endSession(s.sessions[id]) })
	}
}

// admitTransaction refuses a reader one transaction too many.
func (s *Store) admitTransaction(c *call) error {
	if !s.isReader(c.principal) {
		return nil
	}
	open := 0
	for _, h := range s.holds {
		if h.isTxn && h.owner == c.principal {
			open++
		}
	}
	if open >= maxReaderTxns {
		return space.ErrFull.Errorf("token %q has %d transactions open, which is the limit for a token that may only read", c.principal, open)
	}
	return nil
}
