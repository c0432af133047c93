package space

import (
	"context"
	"errors"
	"time"
)

// Commands that WriteBatch makes stay well under MaxCommandSize, so that
// other callers get their turn between them. Those of a transaction are
// smaller still: a node keeps its latest log entries in memory.
const (
	batchBytes    = 2 << 20
	batchTxnBytes = 400 << 10
	batchOpBytes  = 48 // more than the encoding adds to a write
	batchTxnLease = time.Minute
)

// WriteBatch stores all of writes, or none, and returns their ids in order.
// What does not fit one command is written in a transaction. In an *Error,
// Op is an index into writes. If s is a Transaction and the batch fails halfway,
// the transaction is aborted.
func WriteBatch(ctx context.Context, s Space, writes []WriteOp) ([]ID, error) {
	if len(writes) == 0 {
		return nil, ErrInvalid.Errorf("there is nothing to write")
	}
	ids := make([]ID, 0, len(writes))
	send := func(s Space, limit int) error {
		for len(ids) < len(writes) {
			reply, err := Do(ctx, s, nextWrites(writes[len(ids):], limit)...)
			if refusal, ok := errors.AsType[*Error](err); ok {
				refusal.Op += len(ids)
			}
			if err != nil {
				return err
			}
			for _, result := range reply.Results {
				ids = append(ids, result.ID)
			}
		}
		return nil
	}
	var err error
	if txn, inTxn := s.(*Transaction); inTxn || fittingWrites(writes, batchBytes) == len(writes) {
		if err = send(s, batchBytes); err != nil && inTxn && len(ids) > 0 {
			err = errors.Join(err, txn.Abort(context.WithoutCancel(ctx)))
		}
	} else {
		err = Transact(ctx, s, batchTxnLease, func(txn Space) error { return send(txn, batchTxnBytes) })
	}
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// fittingWrites returns how many of writes go into a command of limit bytes.
func fittingWrites(writes []WriteOp, limit int) int {
	size := 0
	for i := range writes {
		w := &writes[i]
		if size += w.Fields.Size() + len(w.Type) + len(w.Key) + len(w.Unique) + batchOpBytes; size > limit {
			return max(i, 1)
		}
	}
	return len(writes)
}

func nextWrites(writes []WriteOp, limit int) []Op {
	ops := make([]Op, fittingWrites(writes, limit))
	for i := range ops {
		ops[i] = writes[i]
	}
	return ops
}
