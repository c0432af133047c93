// Package follow writes an entry and waits for its workflow to end it.
package follow

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// grace is how long after its wait a run can be repeated.
const grace = 10 * time.Minute

// Steps returns the templates of the deployed workflow steps that work on
// entries of a type. It needs the right to read deployments.
func Steps(ctx context.Context, s space.Space, typeName string) ([]space.Template, error) {
	var lineage []string
	for typeName != "" {
		declared, err := space.LookupType(ctx, s, typeName)
		if err != nil {
			return nil, err
		} else if lineage, typeName = append(lineage, typeName), ""; declared != nil {
			typeName = declared.Extends
		}
	}
	deployed, err := space.ReadAll[grid.Plan](ctx, s)
	var steps []space.Template
	for _, d := range deployed {
		for _, w := range d.Value.Workers {
			if len(w.To) > 0 && slices.Contains(lineage, w.Take.Type) {
				steps = append(steps, w.Take)
			}
		}
	}
	return steps, err
}

// A Run is one entry's way through a workflow.
type Run struct {
	Write space.WriteOp
	// Steps are as the function of that name returns them. The run ends when
	// none matches the entry or, if there are none, when the entry is taken.
	Steps []space.Template
	Wait  time.Duration
	// Name is set for a run whose write has an idempotency key. A repeat with
	// the same name, up to ten minutes after the wait, has the same outcome.
	Name string
}

// Do writes the entry, and returns it as it was when the run ended, whatever
// has happened to it since. It needs the rights to write and read its type.
//
// If the entry dies, or is removed on the way, the error is space.ErrConflict.
// If the wait ends first it is space.ErrNotFound, and the workflow goes on.
func (r Run) Do(ctx context.Context, s space.Space) (space.Entry, error) {
	if r.Wait <= 0 {
		return space.Entry{}, space.ErrInvalid.Errorf("the wait must be longer than 0")
	}
	subscription := space.SubscribeOp{
		Name: "follow/" + r.Name, Templates: []space.Template{{Type: r.Write.Type}}, Follow: true,
		On: space.Arrivals | space.Removals | space.Died, Lease: min(r.Wait, space.Forever-grace) + grace,
	}
	if r.Name == "" {
		subscription.Name += rand.Text()
	}
	reply, err := space.Do(ctx, s, r.Write, subscription)
	if err != nil {
		return space.Entry{}, err
	}
	changes := space.ResumeWatch(s, subscription.Name, 0)
	if r.Name == "" {
		defer func() { _ = changes.Close(context.WithoutCancel(ctx)) }() // else its lease ends it
	}
	id := reply.Results[0].ID
	for deadline := time.Now().Add(r.Wait); ; {
		page, err := changes.Next(ctx, max(time.Until(deadline), 0))
		if err != nil {
			return space.Entry{}, err
		}
		if i := slices.IndexFunc(page, r.ends); i >= 0 {
			return r.outcome(withTrail(ctx, s, page[i]))
		} else if len(page) == 0 || time.Now().After(deadline) {
			return space.Entry{}, space.ErrNotFound.Errorf("%s %s was written, but has not finished in %v; see `space describe %[2]s`", r.Write.Type, id, r.Wait)
		}
	}
}

func (r Run) ends(e space.Entry) bool {
	inStep := slices.ContainsFunc(r.Steps, func(t space.Template) bool { return t.Accepts(e.Fields) })
	return e.Change.Kind&space.Arrivals == 0 || len(r.Steps) > 0 && !inStep
}

func (r Run) outcome(e space.Entry) (space.Entry, error) {
	kind := e.Change.Kind
	e.ID, e.Change = e.Change.Source, space.Change{}
	switch {
	case kind&space.Arrivals != 0 || kind == space.Taken && len(r.Steps) == 0:
		return e, nil
	case kind == space.Died && len(e.Trail) > 0:
		last := e.Trail[len(e.Trail)-1]
		return space.Entry{}, space.ErrConflict.Errorf("%s %s is dead, after attempt %d of %s: %s", e.Type, e.ID, last.Attempt, last.Worker, last.Error)
	case kind == space.Died:
		return space.Entry{}, space.ErrConflict.Errorf("%s %s is dead; see why with `space describe %[2]s`", e.Type, e.ID)
	default:
		return space.Entry{}, space.ErrConflict.Errorf("%s %s was %s before it finished", e.Type, e.ID, kind)
	}
}

// withTrail adds to the news of a death what the entry's trail says, if the
// entry is still there.
func withTrail(ctx context.Context, s space.Space, change space.Entry) space.Entry {
	if change.Change.Kind == space.Died {
		dead, _ := manage.Describe(ctx, s, change.Change.Source) // the death is news enough
		change.Trail = dead.Trail
	}
	return change
}
