package grid

import (
	"cmp"
	"context"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
)

// A census is many counts that are taken in one command.
type census struct {
	ops   []space.Op
	sums  []*int64
	homes []string // of each count's template
}

// add arranges for a count to be added to sum.
func (c *census) add(sum *int64, t space.Template, status space.Status) {
	c.ops = append(c.ops, space.CountOp{Templates: []space.Template{t}, Status: status})
	c.sums, c.homes = append(c.sums, sum), append(c.homes, cmp.Or(t.Queue, " "+t.Type))
}

// deductJournal arranges for what a service has read, but keeps in its queue, to
// be taken off sum. It shares the fate of that queue's count.
func (c *census) deductJournal(sum *int64, owner string) {
	c.ops = append(c.ops, space.ReadOp{Search: space.Find(space.Template{Type: StateEntries, Unique: owner}, 1)})
	c.sums, c.homes = append(c.sums, sum), append(c.homes, owner)
}

// take counts. It leaves out types that the caller may not read, and queues
// that do not exist.
func (c *census) take(ctx context.Context, s space.Space) error {
	for len(c.ops) > 0 {
		reply, err := space.Do(ctx, space.OnPlatform(s), c.ops...)
		if !errors.Is(err, space.ErrDenied) && !errors.Is(err, space.ErrNotFound) {
			for i, result := range reply.Results {
				if len(result.Entries) > 0 {
					*c.sums[i] -= result.Entries[0].Fields.Get("journal").Int()
				} else {
					*c.sums[i] += result.Count
				}
			}
			return err
		}
		var rest census
		for i, home := range c.homes {
			if home != c.homes[space.AsError(err).Op] {
				rest.ops, rest.sums, rest.homes = append(rest.ops, c.ops[i]), append(rest.sums, c.sums[i]), append(rest.homes, home)
			}
		}
		*c = rest
	}
	return nil
}
