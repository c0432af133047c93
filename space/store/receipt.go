package store

import (
	"crypto/sha256"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const receiptLease = 24 * time.Hour

// A receipt keeps the reply to a command that had an idempotency key.
type receipt struct {
	key         receiptKey
	id          uint64
	fingerprint string // of the command's operations
	reply       space.Reply
	deadline    space.Instant
}

type receiptKey struct{ principal, key string }

func (r *receipt) alarm() alarm { return alarm{r.deadline, r.id, r} }

func (r *receipt) ring(s *Store) {
	s.alarms.Delete(r.alarm())
	delete(s.receipts, r.key)
	s.chargeReceipt(r, -r.size())
}

func (r *receipt) size() int64 { return int64(len(r.key.key)) + replySize(r.reply) }

// replySize returns what is charged for keeping a reply.
func replySize(reply space.Reply) int64 {
	const resultSize = 64
	size := recordOverhead + resultSize*len(reply.Results)
	for _, result := range reply.Results {
		for _, e := range result.Entries {
			size += recordOverhead + e.Fields.Size()
		}
		if result.Stats != nil {
			size += recordOverhead * (len(result.Stats.Types) + len(result.Stats.Queues))
		}
	}
	return int64(size)
}

func (s *Store) addReceipt(r *receipt) {
	s.receipts[r.key] = r
	s.alarms.Set(r.alarm())
	s.chargeReceipt(r, r.size())
}

func (s *Store) chargeReceipt(r *receipt, size int64) {
	s.bytes += size
	s.charge(r.key.principal, share{stored: size})
}

// ownerOfKey returns the token whose idempotency key a command uses. A node acts
// for its HTTP callers, so their keys are their own. A host's are the host's,
// which may not see its deployer's replies.
func (s *Store) ownerOfKey(from *session, cmd *space.Command) string {
	if principal := from.principal.Value(); principal != space.System {
		return principal
	}
	caller, _ := s.authorize(space.System, cmd) // if this fails, so does the command
	return strings.Clone(caller.principal)
}

// runOnce is run, unless the command's idempotency key has been used. A refusal,
// or a lone search that finds nothing, does not use up the key.
func (s *Store) runOnce(from *session, cmd *space.Command) (_ space.Reply, unmet bool, _ *space.Error) {
	s.origins = nil
	if cmd.IdempotencyKey == "" {
		return s.run(from, cmd)
	}
	var ops wire.Coder
	wire.Slice(&ops, &cmd.Ops, space.MaxOps, (*wire.Coder).Op)
	sum := sha256.Sum256(ops.Encoded())
	key, fingerprint := receiptKey{s.ownerOfKey(from, cmd), strings.Clone(cmd.IdempotencyKey)}, string(sum[:16])
	if first := s.receipts[key]; first != nil {
		if first.fingerprint != fingerprint {
			return space.Reply{}, false, space.ErrConflict.Errorf("the idempotency key %.80q was already used for a different request", key.key)
		}
		return first.reply, false, nil
	} else if s.hasSpentShare(key.principal) {
		return space.Reply{}, false, s.errShare(key.principal)
	}
	reply, unmet, refusal := s.run(from, cmd)
	_, isSearch := space.SearchOf(cmd.Ops[0])
	if refusal == nil && (!isSearch || len(cmd.Ops) > 1 || len(reply.Last().Entries) > 0) {
		s.addReceipt(&receipt{key, s.newHandle(), fingerprint, reply, s.now.Clock.Add(receiptLease)})
	}
	return reply, unmet, refusal
}
