package space

import "fmt"

// A Code is the class of an error. Test for one with errors.Is.
type Code string

// Unless its comment says otherwise, an error means that the command changed
// nothing.
const (
	// ErrInvalid reports a malformed command, entry or template.
	ErrInvalid Code = "invalid"
	// ErrTooLarge reports input past one of the limits.
	ErrTooLarge Code = "too large"
	// ErrNotFound reports that nothing matched, or that an entry, lease or
	// subscription does not exist.
	ErrNotFound Code = "not found"
	// ErrExists reports a unique value that another entry holds.
	ErrExists Code = "already exists"
	// ErrConflict reports an entry whose version or status is not as expected.
	ErrConflict Code = "conflict"
	// ErrClaimLost reports a claim that lapsed, or whose entry is gone.
	ErrClaimLost Code = "claim lost"
	// ErrTxnEnded reports a transaction that committed, aborted or lapsed.
	ErrTxnEnded Code = "transaction ended"
	// ErrGap reports that a subscriber has missed changes.
	ErrGap Code = "gap"
	// ErrFull reports that the quota, a subscription's cap, or the share of a
	// token that may only read is reached.
	ErrFull Code = "full"
	// ErrUnauthenticated reports a token that is missing, wrong or revoked.
	ErrUnauthenticated Code = "unauthenticated"
	// ErrDenied reports a token that lacks a grant.
	ErrDenied Code = "denied"
	// ErrUnavailable reports that no leader answered in time. A command that
	// was already sent may or may not have been applied.
	ErrUnavailable Code = "unavailable"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error of this class.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// An Error is a refusal by the space.
type Error struct {
	Code    Code
	Message string
	// Op is the index, in its command, of the operation that was refused.
	Op int
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error's Code.
func (e *Error) Unwrap() error { return e.Code }
