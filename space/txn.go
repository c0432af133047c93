package space

import (
	"cmp"
	"context"
	"time"
)

// A Transaction is a Space whose writes, reads and takes take effect together
// at Commit. Until then others cannot see what it wrote or took, nor take what
// it read. It aborts by itself when its lease ends.
type Transaction struct {
	ID    Txn
	space Space
}

// Begin opens a transaction. A zero lease is DefaultLease.
func Begin(ctx context.Context, s Space, lease time.Duration) (*Transaction, error) {
	reply, err := Do(ctx, s, BeginOp{Lease: lease})
	if err != nil {
		return nil, err
	}
	return &Transaction{ID: reply.Last().Txn, space: s}, nil
}

// Do applies cmd in the transaction.
func (t *Transaction) Do(ctx context.Context, cmd Command) (Reply, error) {
	cmd.Txn = t.ID
	return t.space.Do(ctx, cmd)
}

// Commit publishes the transaction's writes and makes its takes final.
func (t *Transaction) Commit(ctx context.Context) error { return t.apply(ctx, CommitOp{t.ID}) }

// Abort drops the transaction's writes and returns what it took.
func (t *Transaction) Abort(ctx context.Context) error { return t.apply(ctx, AbortOp{t.ID}) }

// Renew makes the transaction last for lease from now.
func (t *Transaction) Renew(ctx context.Context, lease time.Duration) error {
	return t.apply(ctx, RenewTxnOp{t.ID, lease})
}

func (t *Transaction) apply(ctx context.Context, op Op) error {
	_, err := Do(ctx, t.space, op)
	return err
}

// Transact runs f in a transaction, which it keeps renewed. It commits if f
// returns nil before ctx ends, and aborts otherwise.
func Transact(ctx context.Context, s Space, lease time.Duration, f func(txn Space) error) error {
	txn, err := Begin(ctx, s, lease)
	if err != nil {
		return err
	}
	held, stop := Keep(ctx, s, cmp.Or(lease, DefaultLease), RenewTxnOp{Txn: txn.ID})
	defer stop()
	if err := cmp.Or(f(txn), ctx.Err()); err != nil {
		_ = txn.Abort(context.WithoutCancel(held)) // if this fails, the lease aborts it
		return err
	}
	return txn.Commit(ctx)
}

// Keep applies renewals three times a lease, until stop is called. The context
// that it returns ends, with the refusal as its cause, if a lease is lost.
func Keep(ctx context.Context, s Space, lease time.Duration, renewals ...Op) (held context.Context, stop func()) {
	held, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(max(lease/3, time.Millisecond))
		defer ticker.Stop()
		for {
			select {
			case <-held.Done():
				return
			case <-ticker.C:
				// An outage loses nothing yet: leases get a grace period after it.
				if _, err := Do(held, s, renewals...); err != nil && AsError(err).Code != ErrUnavailable {
					cancel(err)
				}
			}
		}
	}()
	return held, func() {
		cancel(nil)
		<-done
	}
}
