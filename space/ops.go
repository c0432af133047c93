package space

import "time"

// An Op is one operation of a Command: a value of one of this package's types
// whose names end in Op.
type Op interface {
	validate() error
}

// WriteOp stores an entry. Its result has ID and Version.
type WriteOp struct {
	Type   string
	Fields Fields
	// TTL is the entry's lease, counted from the write. Zero is the declared
	// type's TTL, or else no limit.
	TTL time.Duration
	// Delay hides the entry for a time, which must be less than its TTL.
	Delay    time.Duration
	Priority int16
	// Key puts the entry in a line with the others of its type and key: they
	// are claimed one at a time, oldest first.
	Key string
	// Unique refuses the write, with ErrExists, while a living entry of this
	// type has the same value.
	Unique string
	// Replace makes such a write replace that entry's fields and lease. If
	// another token wrote it, that needs the take grant.
	Replace bool
	// Ephemeral removes the entry when its writer closes, or has been out of
	// touch for a few seconds.
	Ephemeral bool
}

// A Search is what reads, takes and claims have in common. Their results have
// Entries, in match order, and More.
type Search struct {
	// Templates select the entries that match any of them.
	Templates []Template
	// Max is the most entries to return. Zero is one.
	Max int
	// IfExists waits only while a claim or a transaction holds a match.
	IfExists bool
	// Required refuses the command, with ErrNotFound, if nothing matches.
	Required bool
}

// Find returns a search for up to limit matches of one template.
func Find(t Template, limit int) Search { return Search{Templates: []Template{t}, Max: limit} }

// ReadOp returns entries and leaves them in the space. In a transaction it
// locks them against takes by others, except for those of the platform's that
// the caller could not take.
type ReadOp struct {
	Search
	// After skips the entries up to and including a position. In a queue it
	// is refused with ErrGap if later changes have been trimmed.
	After Position
	// Status selects the entries to see. Zero is Ready.
	Status Status
	// Trail fills in each entry's Trail.
	Trail bool
}

// TakeOp removes entries and returns them.
type TakeOp struct{ Search }

// ClaimOp is a take that can be undone. Its entries are hidden until each is
// settled by CompleteOp, AdvanceOp, FailOp or ReleaseOp, or the lease ends and
// they return. An entry whose last claim lapsed is claimed alone.
type ClaimOp struct {
	Search
	// Lease is how long the claim lasts unless renewed. Zero is DefaultLease.
	Lease time.Duration
	// Worker names the claimer in the entries' trails.
	Worker string
	// Attempts, if not zero, makes an entry dead when that many claims of it
	// have failed or lapsed.
	Attempts int
	// Limit, if not zero, caps the entries that Worker holds at one time,
	// over the whole cluster.
	Limit int
}

// CountOp counts the entries that a ReadOp would see. Its result has Count.
type CountOp struct {
	Templates []Template
	Status    Status
}

// CompleteOp removes a claimed entry.
type CompleteOp struct{ Claim Claim }

// AdvanceOp ends a claim by merging fields into its entry, which keeps its id
// and its age. Its result has Version.
type AdvanceOp struct {
	Claim Claim
	Set   Fields
}

// FailOp ends a claim as a failed attempt.
type FailOp struct {
	Claim Claim
	// Error goes into the entry's trail, cut to 2 KiB.
	Error string
	// Backoff hides the entry for a time, in which it still holds its key.
	Backoff time.Duration
	// Permanent makes the entry dead whatever attempts are left.
	Permanent bool
}

// ReleaseOp ends a claim without spending an attempt.
type ReleaseOp struct{ Claim Claim }

// RenewOp makes a claim, and those made with it, last for Lease from now. Zero
// is the lease that they were made with.
type RenewOp struct {
	Claim Claim
	Lease time.Duration
}

// UpdateOp changes the fields of an entry that nobody holds. Its result has ID
// and Version.
type UpdateOp struct {
	ID ID
	// Version, if not zero, must be the entry's, or the result is ErrConflict.
	Version uint32
	Set     Fields
	// Replace drops the fields that Set lacks.
	Replace bool
}

// CheckOp refuses the command unless an entry exists and, if Version is not
// zero, has that version. It fences a command on what its sender has read.
type CheckOp struct {
	ID      ID
	Version uint32
}

// CancelOp removes an entry, whatever its status. Version is as in UpdateOp.
type CancelOp struct {
	ID      ID
	Version uint32
}

// ClearOp cancels every match. Its result has Count.
type ClearOp struct {
	Templates []Template
	// Status selects the entries to cancel. Zero is Ready.
	Status Status
}

// ExtendOp makes an entry's lease end TTL from now, or never if TTL is zero.
type ExtendOp struct {
	ID  ID
	TTL time.Duration
}

// ReviveOp makes a dead entry ready, with all its attempts.
type ReviveOp struct{ ID ID }

// BeginOp opens a transaction that aborts unless it ends, or is renewed,
// within Lease. Zero is DefaultLease. Its result has Txn.
type BeginOp struct{ Lease time.Duration }

// RenewTxnOp makes a transaction last for Lease from now, as RenewOp does.
type RenewTxnOp struct {
	Txn   Txn
	Lease time.Duration
}

// CommitOp publishes a transaction's writes and makes its takes final.
type CommitOp struct{ Txn Txn }

// AbortOp drops a transaction's writes and returns what it took.
type AbortOp struct{ Txn Txn }

// SubscribeOp copies each later change that matches into a queue of the given
// name, beginning with the changes of its own command. The queue is searched
// with Template.Queue. Subscribing again keeps the queue, and replaces the
// rest. The result has Count, the number of changes received so far.
//
// At its cap an ad-hoc subscription stops, and its reader gets ErrGap after
// the last change. A Durable one drops nothing: writes of the types that it
// watches are refused with ErrFull.
type SubscribeOp struct {
	Name string
	// Templates may be empty if Durable: then only SendOp adds to the queue.
	Templates []Template
	// On selects the kinds of change. Zero is Arrivals.
	On ChangeKind `space:",omitempty"`
	// Lease ends an ad-hoc subscription that is not made again in time. If it
	// is zero, the subscription is ephemeral, as in WriteOp.
	Lease time.Duration `space:",omitempty"`
	// Durable lasts until UnsubscribeOp, and needs the deploy grant.
	Durable bool `space:",omitempty"`
	// MaxBytes caps the queue. Zero is 256 MiB if Durable, else 32 MiB.
	MaxBytes int64 `space:",omitempty"`
	// Consume takes each written entry from the space once it is copied.
	Consume bool `space:",omitempty"`
	// Follow narrows the templates to the entry that the command last wrote.
	Follow bool `space:",omitempty"`
	// Existing starts a new queue with the live matches, as Written.
	Existing bool `space:",omitempty"`
	// NewOnly is how many of the templates, from the last, Existing leaves out.
	NewOnly int `space:",omitempty"`
	// Renew refuses, with ErrNotFound, to make a subscription that has ended.
	Renew bool `space:",omitempty"`
}

// SendOp puts an entry straight into the queue of one of the caller's durable
// subscriptions, as Written. Nobody else sees it, and its type's declaration is
// not checked. At the queue's cap it is refused with ErrFull.
type SendOp struct {
	Queue, Type string
	Fields      Fields
}

// UnsubscribeOp ends a subscription, if it exists, and drops its queue.
type UnsubscribeOp struct{ Name string }

// TrimOp drops a queue's entries up to and including a position.
type TrimOp struct {
	Queue   string
	Through Position
}

// StatsOp describes the space. Its result has Stats.
type StatsOp struct{}

// TickOp does nothing, but is logged, so that the reply's Clock is current.
type TickOp struct{}
