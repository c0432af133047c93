package space

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Validate checks what can be checked without the space. Its error is an
// *Error.
func (c *Command) Validate() error {
	if err := c.validateShape(); err != nil {
		return err
	}
	for i, op := range c.Ops {
		if op == nil {
			return &Error{Code: ErrInvalid, Message: "an operation is nil", Op: i}
		} else if reflect.TypeOf(op).Kind() == reflect.Pointer {
			return &Error{Code: ErrInvalid, Message: fmt.Sprintf("%T is not an operation: pass the value", op), Op: i}
		}
		if err := op.validate(); err != nil {
			refusal := AsError(err)
			refusal.Op = i
			return refusal
		}
	}
	return nil
}

// AsError returns err as a new *Error with the same message. Its Code is
// ErrInvalid unless err has one.
func AsError(err error) *Error {
	refusal := &Error{Code: ErrInvalid, Message: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		refusal.Op = inner.Op
	}
	errors.As(err, &refusal.Code)
	return refusal
}

func (c *Command) validateShape() error {
	switch {
	case len(c.Ops) == 0:
		return ErrInvalid.Errorf("a command needs an operation")
	case len(c.Ops) > MaxOps:
		return ErrTooLarge.Errorf("a command of %d operations is over the limit of %d", len(c.Ops), MaxOps)
	case c.Wait > 0 && c.IdempotencyKey != "" && len(c.Ops) > 1:
		return ErrInvalid.Errorf("a command with an idempotency key can wait only if it has one operation")
	}
	if search, ok := SearchOf(c.Ops[len(c.Ops)-1]); c.Wait > 0 && (!ok || search.Required) {
		return ErrInvalid.Errorf("a command can wait only if it ends in a read, take or claim that is not Required")
	}
	return cmp.Or(notNegative("wait", c.Wait), shortName("an idempotency key", c.IdempotencyKey), shortName("a token's name", c.As))
}

// SearchOf returns the Search of a read, take or claim.
func SearchOf(op Op) (_ Search, ok bool) {
	switch op := op.(type) {
	case ReadOp:
		return op.Search, true
	case TakeOp:
		return op.Search, true
	case ClaimOp:
		return op.Search, true
	default:
		return Search{}, false
	}
}

// CheckTypeName refuses a name that cannot be an entry's type.
func CheckTypeName(name string) error {
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || !unicode.IsDigit(r) && !strings.ContainsRune(".-/:$", r)) {
			return ErrInvalid.Errorf("%.60q is not a type name: it starts with a letter, and holds letters, digits and _ . - / : $", name)
		}
	}
	if name == "" {
		return ErrInvalid.Errorf("an entry needs a type")
	}
	return shortName("a type's name", name)
}

// CheckSize refuses fields that are too large for an entry.
func CheckSize(f Fields) error {
	if f.Size() > MaxEntrySize {
		return ErrTooLarge.Errorf("an entry of %d bytes is over the limit of 1 MiB", f.Size())
	}
	return nil
}

func shortName(what, name string) error {
	if len(name) > MaxNameSize {
		return ErrTooLarge.Errorf("%s of %d bytes is over the limit of %d", what, len(name), MaxNameSize)
	} else if name != "" && !utf8.ValidString(name) {
		return ErrInvalid.Errorf("%s must be UTF-8", what)
	}
	return nil
}

func notNegative[T int | int64 | time.Duration](what string, n T) error {
	if n < 0 {
		return ErrInvalid.Errorf("%s must not be negative, but is %v", what, n)
	}
	return nil
}

func validateTemplates(templates []Template) error {
	if len(templates) == 0 || len(templates) > MaxTemplates {
		return ErrInvalid.Errorf("a search needs 1 to %d templates, not %d", MaxTemplates, len(templates))
	}
	for _, t := range templates {
		if t.Type != "" {
			if err := CheckTypeName(t.Type); err != nil {
				return err
			}
		}
		if len(t.Where) > MaxConds {
			return ErrTooLarge.Errorf("a template of %d conditions is over the limit of %d", len(t.Where), MaxConds)
		}
		for _, c := range t.Where {
			if c.Op > OpNotIn || c.Op >= OpIn && c.Value.kind != KindList {
				return ErrInvalid.Errorf("the condition on %.60q has no valid operator for its value", c.Field)
			}
		}
	}
	return nil
}

func validateStatus(s Status) error {
	if s&^AnyStatus != 0 {
		return ErrInvalid.Errorf("entries cannot be selected by the status %d", s)
	}
	return nil
}

func (s *Search) check() error {
	return cmp.Or(validateTemplates(s.Templates), notNegative("max", s.Max))
}

func (op WriteOp) validate() error {
	return cmp.Or(CheckTypeName(op.Type), CheckSize(op.Fields), notNegative("ttl", op.TTL), notNegative("delay", op.Delay),
		shortName("a key", op.Key), shortName("a unique value", op.Unique))
}

func (op ClaimOp) validate() error {
	if op.Limit > 0 && op.Worker == "" {
		return ErrInvalid.Errorf("a claim with a limit needs a worker's name")
	}
	return cmp.Or(op.check(), notNegative("lease", op.Lease), notNegative("attempts", op.Attempts),
		notNegative("limit", op.Limit), shortName("a worker's name", op.Worker))
}

func (op SubscribeOp) validate() error {
	if op.Name == "" {
		return ErrInvalid.Errorf("a subscription needs a name")
	} else if op.Consume && !op.Durable {
		return ErrInvalid.Errorf("only a durable subscription can consume entries")
	} else if op.NewOnly < 0 || op.NewOnly > len(op.Templates) {
		return ErrInvalid.Errorf("a subscription of %d templates cannot have %d for new entries only", len(op.Templates), op.NewOnly)
	}
	for _, t := range op.Templates {
		if t.Queue != "" {
			return ErrInvalid.Errorf("a subscription cannot watch another's queue")
		}
	}
	if len(op.Templates) > 0 || !op.Durable {
		if err := validateTemplates(op.Templates); err != nil {
			return err
		}
	}
	return cmp.Or(shortName("a subscription's name", op.Name),
		notNegative("lease", op.Lease), notNegative("max bytes", op.MaxBytes))
}

func (op SendOp) validate() error { return cmp.Or(CheckTypeName(op.Type), CheckSize(op.Fields)) }

func (op ReadOp) validate() error { return cmp.Or(op.check(), validateStatus(op.Status)) }

func (op CountOp) validate() error {
	return cmp.Or(validateTemplates(op.Templates), validateStatus(op.Status))
}

func (op ClearOp) validate() error { return CountOp(op).validate() }

func (op TakeOp) validate() error     { return op.check() }
func (op AdvanceOp) validate() error  { return CheckSize(op.Set) }
func (op UpdateOp) validate() error   { return CheckSize(op.Set) }
func (op FailOp) validate() error     { return notNegative("backoff", op.Backoff) }
func (op RenewOp) validate() error    { return notNegative("lease", op.Lease) }
func (op ExtendOp) validate() error   { return notNegative("ttl", op.TTL) }
func (op BeginOp) validate() error    { return notNegative("lease", op.Lease) }
func (op RenewTxnOp) validate() error { return notNegative("lease", op.Lease) }
func (CompleteOp) validate() error    { return nil }
func (ReleaseOp) validate() error     { return nil }
func (CheckOp) validate() error       { return nil }
func (CancelOp) validate() error      { return nil }
func (ReviveOp) validate() error      { return nil }
func (CommitOp) validate() error      { return nil }
func (AbortOp) validate() error       { return nil }
func (UnsubscribeOp) validate() error { return nil }
func (TrimOp) validate() error        { return nil }
func (StatsOp) validate() error       { return nil }
func (TickOp) validate() error        { return nil }
