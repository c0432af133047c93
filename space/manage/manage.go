// Package manage has what the CLI, the HTTP API and the console do to entries
// on a person's behalf: reading what they type, describing one entry, retrying
// dead ones and setting the quota.
package manage

import (
	"context"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
)

const deadPage = 512

// Describe returns an entry, whatever its status, with its trail.
func Describe(ctx context.Context, s space.Space, id space.ID) (space.Entry, error) {
	if id != 0 { // which a template would take for any
		reply, err := space.Do(ctx, s, space.ReadOp{Search: space.Find(space.Template{ID: id}, 1), Status: space.AnyStatus, Trail: true})
		if err != nil {
			return space.Entry{}, err
		} else if found := reply.Last().Entries; len(found) > 0 {
			return found[0], nil
		}
	}
	return space.Entry{}, space.ErrNotFound.Errorf("there is no entry %s: it was taken, cancelled or expired, or this token may not read it", id)
}

// DeadSearch returns the read, for space.Scan, of the dead entries that match:
// in the space, and in the queues of the subscriptions that the caller may use.
func DeadSearch(ctx context.Context, s space.Space, t space.Template) (space.ReadOp, error) {
	read := space.ReadOp{Search: space.Find(t, deadPage), Status: space.Dead, Trail: true}
	reply, err := space.Do(ctx, s, space.StatsOp{})
	if err != nil {
		return read, err
	}
	for _, q := range reply.Last().Stats.Queues {
		if t.Queue = q.Name; q.Dead > 0 {
			read.Templates = append(read.Templates, t)
		}
	}
	return read, nil
}

// RetryDead makes the dead entries that match ready, with all their attempts,
// and returns how many. It passes over them once, so those that die again stay
// dead. If some cannot be revived, it revives the rest and returns the first
// refusal.
func RetryDead(ctx context.Context, s space.Space, t space.Template) (revived int64, err error) {
	read, err := DeadSearch(ctx, s, t)
	if err != nil {
		return 0, err
	}
	var refusal error
	for {
		reply, err := space.Do(ctx, s, read)
		if err != nil {
			return revived, err
		}
		var ops []space.Op
		for _, e := range reply.Last().Entries {
			ops, read.After = append(ops, space.ReviveOp{ID: e.ID}), e.Position()
		}
		for len(ops) > 0 {
			_, err := space.Do(ctx, s, ops...)
			if err == nil {
				revived += int64(len(ops))
				break
			}
			switch cause := space.AsError(err); cause.Code {
			case space.ErrExists: // a living entry has its unique value
				if refusal == nil {
					refusal = err
				}
				fallthrough
			case space.ErrNotFound, space.ErrConflict: // somebody else got there first
				ops = append(ops[:cause.Op], ops[cause.Op+1:]...)
			default:
				return revived, err
			}
		}
		if !reply.Last().More {
			return revived, refusal
		}
	}
}

// DropDead removes the dead entries that match, and returns how many.
func DropDead(ctx context.Context, s space.Space, t space.Template) (int64, error) {
	read, err := DeadSearch(ctx, s, t)
	if err != nil {
		return 0, err
	}
	reply, err := space.Do(ctx, s, space.ClearOp{Templates: read.Templates, Status: space.Dead})
	if err != nil {
		return 0, err
	}
	return reply.Last().Count, nil
}

// A Usage is how many bytes the space holds, and may hold.
type Usage struct {
	Used int64 `json:"used"`
	// Quota is 0 if there is none.
	Quota int64 `json:"quota"`
}

// Quota returns the space's usage.
func Quota(ctx context.Context, s space.Space) (Usage, error) {
	reply, err := space.Do(ctx, s, space.StatsOp{})
	if err != nil {
		return Usage{}, err
	}
	return Usage{Used: reply.Last().Stats.Bytes, Quota: reply.Last().Stats.Quota}, nil
}

// SetQuota changes the quota, which needs the admin grant. A quota below what
// is used removes nothing: writes are refused until enough has been taken.
func SetQuota(ctx context.Context, s space.Space, bytes int64) error {
	if bytes <= 0 {
		return space.ErrInvalid.Errorf("a quota must be more than 0 bytes")
	}
	put, err := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: bytes})
	if err == nil {
		_, err = space.Do(ctx, space.OnPlatform(s), put)
	}
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("changing the quota needs the admin grant")
	}
	return err
}
