package store

import (
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
)

// A call is a command being run.
type call struct {
	authority
	session *session
	txn     *hold
	writer  unique.Handle[string]
	// settles is set if the command finishes work, which earns it headroom.
	settles    bool
	lastWrite  space.ID
	replyBytes int64
	waits      bool // its last operation may
	atLast     bool // the operation being applied is the last
	// hopeless is set by an IfExists search that has nothing to wait for.
	hopeless bool
	// templates and scanned count toward the limit on scans.
	templates, scanned int64
}

// run applies cmd atomically. It also reports whether the last operation is a
// search that found nothing and has reason to wait.
func (s *Store) run(from *session, cmd *space.Command) (_ space.Reply, unmet bool, _ *space.Error) {
	c := call{session: from, waits: cmd.Wait > 0}
	results := make([]space.Result, len(cmd.Ops))
	at := 0
	err := s.atomically(func() (err error) {
		if err = s.prepare(&c, cmd); err != nil {
			return err
		}
		for ; at < len(cmd.Ops); at++ {
			c.hopeless, c.atLast = false, at == len(cmd.Ops)-1
			if err = s.apply(&c, cmd.Ops[at], &results[at]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		refusal := space.AsError(err)
		refusal.Op = at
		return space.Reply{}, false, refusal
	}
	reply := space.Reply{Results: results, Clock: s.now.Clock}
	return reply, len(reply.Last().Entries) == 0 && !c.hopeless, nil
}

func (s *Store) prepare(c *call, cmd *space.Command) (err error) {
	if c.authority, err = s.authorize(c.session.principal.Value(), cmd); err != nil {
		return err
	}
	if c.writer = c.session.principal; c.principal != c.writer.Value() {
		c.writer = unique.Make(c.principal)
	}
	s.effects.actor, s.effects.rewires = c.writer, cmd.Platform // which may declare a subtype
	if cmd.Txn != 0 {
		if c.txn, err = s.transaction(c, cmd.Txn); err != nil {
			return err
		}
	}
	for _, op := range cmd.Ops {
		switch op.(type) {
		case space.CompleteOp, space.AdvanceOp, space.FailOp, space.ReleaseOp, space.ClaimOp,
			space.UpdateOp, space.CancelOp, space.ClearOp, space.ExtendOp, space.ReviveOp,
			space.BeginOp, space.CommitOp, space.AbortOp, space.SendOp:
			if c.txn != nil {
				return space.ErrInvalid.Errorf("%T cannot run in a transaction", op)
			}
		}
		switch op.(type) {
		case space.CompleteOp, space.AdvanceOp, space.FailOp:
			c.settles = true
		case space.SubscribeOp:
			s.effects.rewires = true
		}
	}
	c.settles = c.settles || cmd.Platform && (c.deploys() || c.grants.Host)
	return nil
}

func (s *Store) apply(c *call, op space.Op, result *space.Result) error {
	switch op := op.(type) {
	case space.WriteOp:
		return s.write(c, &op, result)
	case space.ReadOp:
		return s.read(c, &op, result)
	case space.TakeOp:
		return s.take(c, &op, result)
	case space.ClaimOp:
		return s.claim(c, &op, result)
	case space.CountOp:
		return s.countMatches(c, op, result)
	case space.CompleteOp:
		return s.complete(c, op)
	case space.AdvanceOp:
		return s.advance(c, op, result)
	case space.FailOp:
		return s.fail(c, op)
	case space.ReleaseOp:
		return s.release(c, op)
	case space.RenewOp:
		return s.renew(c, op)
	case space.UpdateOp:
		return s.update(c, op, result)
	case space.CheckOp:
		_, err := s.entry(c, space.ReadAccess, op.ID, op.Version)
		return err
	case space.CancelOp:
		return s.cancel(c, op)
	case space.ClearOp:
		return s.clear(c, op, result)
	case space.ExtendOp:
		return s.extend(c, op)
	case space.ReviveOp:
		return s.revive(c, op)
	case space.BeginOp:
		if err := s.admitTransaction(c); err != nil {
			return err
		}
		result.Txn = space.Txn(s.newHold(hold{isTxn: true, owner: c.principal, lease: op.Lease}).id)
		return nil
	case space.RenewTxnOp:
		return s.withTransaction(c, op.Txn, func(txn *hold) { s.prolong(txn, op.Lease) })
	case space.CommitOp:
		return s.withTransaction(c, op.Txn, s.commit)
	case space.AbortOp:
		return s.withTransaction(c, op.Txn, s.abort)
	case space.SubscribeOp:
		return s.subscribe(c, op, result)
	case space.SendOp:
		return s.sendTo(c, &op)
	case space.UnsubscribeOp:
		return s.unsubscribe(c, op)
	case space.TrimOp:
		return s.trim(c, op)
	case space.StatsOp:
		return s.describe(c, result)
	case space.TickOp:
		return nil
	default:
		return space.ErrInvalid.Errorf("%T is not an operation", op)
	}
}
