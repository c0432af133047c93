package space

import (
	"context"
	"math"
	"time"
)

// Limits on input. Anything larger is refused with ErrTooLarge.
const (
	// MaxEntrySize limits the encoded fields of one entry.
	MaxEntrySize = 1 << 20
	// MaxDepth limits how deeply lists and maps nest, the entry included.
	MaxDepth = 64
	// MaxCommandSize limits an encoded command, and a reply.
	MaxCommandSize = 16 << 20
	// MaxOps limits the operations of one command.
	MaxOps = 100_000
	// MaxTemplates limits the templates of one search.
	MaxTemplates = 1024
	// MaxConds limits the conditions of one template.
	MaxConds = 64
	// MaxBlocked limits the calls that wait at one time, over all clients. One
	// more is refused with ErrFull.
	MaxBlocked = 100_000
	// MaxNameSize limits the name of a type, a worker or a subscription, a
	// key, a unique value and an idempotency key.
	MaxNameSize = 512
)

const (
	// Forever is a wait that only its context ends.
	Forever time.Duration = math.MaxInt64
	// DefaultLease is how long a claim or a transaction lasts unless renewed.
	DefaultLease = 10 * time.Second
)

// A Space applies commands. Implementations are safe for concurrent use.
type Space interface {
	// Do applies cmd once, all or nothing, and returns when that is durable.
	//
	// If ctx ends during cmd's Wait, the wait ends early. Do then returns
	// what was applied or, if nothing was, the context's error: an entry is
	// either returned or left in the space.
	Do(ctx context.Context, cmd Command) (Reply, error)
}

// A Command is a list of operations. Each sees the effects of those before it,
// and if one is refused, none is applied.
type Command struct {
	Ops []Op
	// Wait is how long the last operation, a read, take or claim, waits for a
	// match. The operations before it do not wait: they are applied at once.
	Wait time.Duration
	// Txn runs writes, reads, takes, counts and subscriptions in a transaction.
	Txn Txn
	// IdempotencyKey makes a repeat of the command, by the same token and
	// within a day, return the first reply and change nothing. Retries after
	// a lost connection are safe without it.
	IdempotencyKey string
	// As names the deployer with whose rights a host runs the command. System
	// may act as any token, and may give its Ref.
	As string
	// Platform allows changing the platform's own entries, where the token's
	// grants do. It keeps a mistyped write from corrupting them.
	Platform bool
}

// ReadOnly reports whether the command can be answered without being logged.
func (c *Command) ReadOnly() bool {
	for _, op := range c.Ops {
		switch op.(type) {
		case ReadOp, CountOp, CheckOp, StatsOp:
		default:
			return false
		}
	}
	return c.Wait == 0 && c.Txn == 0 && c.IdempotencyKey == ""
}

// A Txn identifies a transaction.
type Txn uint64

// A Reply holds a Result for each operation of a command.
type Reply struct {
	Results []Result
	// Clock is the space's time of the latest logged command. Every later
	// change has this time or a later one.
	Clock Instant
}

// Last returns the result of the last operation.
func (r Reply) Last() Result { return r.Results[len(r.Results)-1] }

// A Result is what one operation returns. Each operation's comment says which
// parts it sets.
type Result struct {
	Entries []Entry
	// More is set if Max, the size of the reply or a key may have cut Entries
	// short.
	More    bool
	Version uint32
	ID      ID
	Count   int64
	Txn     Txn
	Stats   *Stats
}

// Stats describe the space, as far as the caller may read it.
type Stats struct {
	// Bytes is what counts against Quota, which is 0 if there is none.
	Bytes, Quota int64
	// Types and Queues are sorted by name. Types without entries are left out.
	Types  []TypeStats
	Queues []QueueStats
	// Waiting counts the blocked calls.
	Waiting int64
	// Written, Taken, Expired and Cancelled count users' entries since the
	// space was made. Written is the sum of the others and of those present.
	Written, Taken, Expired, Cancelled int64
}

// TypeStats count the entries of one type, without its subtypes, by status.
type TypeStats struct {
	Name                                      string
	Ready, Claimed, Delayed, BackingOff, Dead int64
	Bytes                                     int64
}

// QueueStats describe a subscription's queue.
type QueueStats struct {
	TypeStats
	MaxBytes int64
	// Seq is the number of changes that it has received.
	Seq uint64
}

// Do applies operations as one command.
func Do(ctx context.Context, s Space, ops ...Op) (Reply, error) {
	return s.Do(ctx, Command{Ops: ops})
}

// A Func is a Space that is a function.
type Func func(ctx context.Context, cmd Command) (Reply, error)

// Do calls f.
func (f Func) Do(ctx context.Context, cmd Command) (Reply, error) { return f(ctx, cmd) }

// As returns a Space whose commands run with a deployer's rights.
func As(s Space, deployer string) Space {
	return Func(func(ctx context.Context, cmd Command) (Reply, error) {
		cmd.As = deployer
		return s.Do(ctx, cmd)
	})
}

// OnPlatform returns a Space whose commands may change the platform's entries.
func OnPlatform(s Space) Space {
	return Func(func(ctx context.Context, cmd Command) (Reply, error) {
		cmd.Platform = true
		return s.Do(ctx, cmd)
	})
}
