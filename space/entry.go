package space

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// An ID identifies an entry for its whole life. Later writes get higher ids.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }

// ParseID reads an id as String prints it.
func ParseID(s string) (ID, error) {
	n, err := strconv.ParseUint(s, 10, idBits)
	if err != nil || n == 0 {
		return 0, ErrInvalid.Errorf("%.40q is not an entry id, which is a number such as 42", s)
	}
	return ID(n), nil
}

// An Instant is a reading of the space's clock, in nanoseconds. That clock
// starts at the Unix time of the space's creation, never goes back, and
// ignores corrections of the wall clock.
type Instant int64

// Add returns the instant d later, or the last one there is.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > math.MaxInt64-Instant(d) {
		return math.MaxInt64
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Millis returns the instant in milliseconds.
func (i Instant) Millis() int64 { return int64(i) / 1e6 }

// A Position is an entry's place in match order. It never changes, so it
// serves as a cursor. The zero Position is before every entry.
type Position uint64

const idBits = 48

// PositionOf orders higher priorities first, then lower ids.
func PositionOf(priority int16, id ID) Position {
	return Position(math.MaxInt16-int64(priority))<<idBits | Position(id)
}

// ID returns the id of the entry at p.
func (p Position) ID() ID { return ID(p & (1<<idBits - 1)) }

// A Status says whether an entry can be read and taken. Statuses combine
// with | where an operation selects by them.
type Status uint8

// The statuses. Only a Ready entry is seen by default.
const (
	Ready Status = 1 << iota
	// Claimed entries are held by a claim, or taken by an open transaction.
	Claimed
	// Delayed entries were written with a delay that has not passed.
	Delayed
	// BackingOff entries failed an attempt and wait for the next.
	BackingOff
	// Dead entries ran out of attempts.
	Dead
	// Uncommitted entries were written by an open transaction, which alone
	// sees them.
	Uncommitted

	// Live selects the entries that are still to be worked on.
	Live = Ready | Claimed | Delayed | BackingOff
	// AnyStatus selects every committed entry.
	AnyStatus = Live | Dead
)

func (s Status) String() string {
	return flagNames(uint(s), "ready", "claimed", "delayed", "backing-off", "dead", "uncommitted")
}

func flagNames(flags uint, names ...string) string {
	var set []string
	for i, name := range names {
		if flags&(1<<i) != 0 {
			set = append(set, name)
		}
	}
	return strings.Join(set, ",")
}

// An Entry is a typed set of fields, with what the space knows about it.
type Entry struct {
	ID     ID
	Type   string
	Fields Fields
	// Time is the wall time of the write, or of its transaction's commit. In a
	// subscription's queue it is that of the change.
	Time time.Time
	// Clock is the space's time of the write or of the last update; but see Stay.
	Clock Instant
	// Expires is when the entry's lease ends. It is zero if it has none.
	Expires time.Time
	// Version starts at 1 and rises with each update.
	Version  uint32
	Priority int16
	Status   Status
	Key      string
	Unique   string
	// Writer names the token that wrote or last updated the entry. A worker's
	// step does not change it.
	Writer string
	// Attempt counts the claims since the last finished step, this one too.
	Attempt int
	// Fence is the fencing token of a claim. Only the claimer is told it.
	Fence uint64
	// Session identifies the client that an ephemeral entry ends with.
	Session uint64
	// Change is set on the entries of a subscription's queue.
	Change Change
	// Trail holds the latest steps and failures, oldest first, if asked for.
	Trail []Step
}

// Position returns the entry's place in match order.
func (e *Entry) Position() Position { return PositionOf(e.Priority, e.ID) }

// Claim returns the claim under which a ClaimOp returned the entry.
func (e *Entry) Claim() Claim { return Claim{ID: e.ID, Fence: e.Fence} }

// A Claim is the right to settle one claimed entry. It belongs to no
// connection: whoever has it can use it, on any node.
type Claim struct {
	ID ID
	// Fence is higher for each later claim.
	Fence uint64
}

// String returns the claim as a token for ParseClaim.
func (c Claim) String() string { return c.ID.String() + "." + strconv.FormatUint(c.Fence, 10) }

// ParseClaim reads a claim as String prints it.
func ParseClaim(s string) (Claim, error) {
	idText, fenceText, _ := strings.Cut(s, ".")
	id, idErr := ParseID(idText)
	fence, fenceErr := strconv.ParseUint(fenceText, 10, 64)
	if idErr != nil || fenceErr != nil {
		return Claim{}, ErrInvalid.Errorf("%.60q is not a claim token", s)
	}
	return Claim{ID: id, Fence: fence}, nil
}

// A Step is one attempt at an entry.
type Step struct {
	Time    time.Time `json:"time"`
	Worker  string    `json:"worker,omitempty"`
	Attempt int       `json:"attempt"`
	// Error is empty if the attempt succeeded.
	Error string `json:"error,omitempty"`
}

// A Change says why a copy of an entry is in a subscription's queue.
type Change struct {
	Kind ChangeKind
	// Source is the id of the entry that changed.
	Source ID
	// Seq numbers a subscription's changes from 1, without gaps.
	Seq uint64
}

// A ChangeKind is a thing that happens to an entry, as a template sees it.
// Kinds combine with | in a subscription.
type ChangeKind uint16

// The kinds of change.
const (
	// Written is an entry's first appearance: at its write, its transaction's
	// commit or the end of its delay.
	Written ChangeKind = 1 << iota
	// Entered is an update after which the entry matches, and before did not.
	Entered
	// Updated is an update before and after which the entry matches.
	Updated
	// Left is an update after which the entry no longer matches.
	Left
	// Taken is removal by a take, or by completing a claim.
	Taken
	// Expired is removal at the end of the entry's lease.
	Expired
	// Cancelled is removal by CancelOp or ClearOp.
	Cancelled
	// Died is running out of attempts.
	Died
	// Returned is becoming ready again after a claim, a backoff or death.
	Returned
	// Unlocked is the release of the last read lock.
	Unlocked

	// Arrivals are the changes that bring new matching contents.
	Arrivals = Written | Entered | Updated
	// Removals are the changes after which the entry is gone.
	Removals = Taken | Expired | Cancelled
)

func (k ChangeKind) String() string {
	return flagNames(uint(k), "written", "entered", "updated", "left", "taken", "expired", "cancelled", "died", "returned", "unlocked")
}
