package rules

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// RefusalEntries is the type of the entries that keep the rows which the space
// has refused. Their fields are rule, type, error and fields.
const RefusalEntries = "RuleRefusal"

const (
	// A command holds at most so many outputs, or just over so many bytes.
	commandOutputs = 8192
	commandBytes   = 2 << 20
	fullRetry      = 250 * time.Millisecond
)

// An output is a row on its way to the space or, if it is named, to a queue.
type output struct {
	queue, typeName string
	fields          space.Fields
	hops            int64
	refusal         error
}

// A batch is what came of some entries and timers.
type batch struct {
	outputs []output
	reading reading
	figures figures
	// checkpoint, unless nil, replaces the journal once the outputs are written.
	// The clock resumes from it at start.
	checkpoint []byte
	start      int64
}

// A writer stores a rule's outputs and progress.
type writer struct {
	env   grid.ServiceEnv
	space space.Space // with the deployer's rights
	state space.Item[progress]
}

// takeOver fences off any predecessor, and reads its progress.
func (w *writer) takeOver(ctx context.Context) error {
	owner := w.env.Owner
	create, err := space.NewWrite(progress{Owner: owner}, space.Unique(owner))
	if err != nil {
		return err
	}
	// The trim drops nothing, but fails if the rule has been undeployed.
	if _, err := space.Do(ctx, w.space, space.TrimOp{Queue: owner}, create); err != nil && !errors.Is(err, space.ErrExists) {
		return err
	}
	for err = space.ErrConflict; errors.Is(err, space.ErrConflict); {
		if w.state, err = space.Read[progress](ctx, w.space, space.WithUnique(owner)); err == nil {
			err = w.commit(ctx, w.space, w.state.Value)
		}
	}
	return err
}

// commit stores progress with ops, unless another worker has taken over.
func (w *writer) commit(ctx context.Context, s space.Space, next progress, ops ...space.Op) error {
	fields, err := space.Marshal(next)
	if err != nil {
		return err
	}
	update := space.UpdateOp{ID: w.state.ID, Version: w.state.Version, Set: fields, Replace: true}
	reply, err := space.Do(ctx, s, append([]space.Op{update}, ops...)...)
	if err == nil {
		w.state.Value, w.state.Version = next, reply.Results[0].Version
	}
	return err
}

func (w *writer) write(ctx context.Context, b batch) error {
	outputs, limit := b.outputs, commandOutputs
	for done := len(outputs) == 0 && b.checkpoint != nil; !done; {
		n, err := w.writeSome(ctx, b.reading, outputs[:min(limit, len(outputs))])
		refusal, _ := errors.AsType[*space.Error](err)
		switch {
		case err == nil:
			outputs, limit = outputs[n:], min(2*limit, commandOutputs)
			done = len(outputs) == 0
		case errors.Is(err, space.ErrFull):
			w.env.Describe(describe(&w.state.Value, b.figures, err.Error()))
			limit = max(n/2, 1)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(fullRetry):
			}
		case refusal != nil && refusal.Op > 0 && outputs[0].refusal == nil && isFinal(refusal.Code):
			w.refuse(ctx, outputs[refusal.Op-1:], refusal)
			limit = refusal.Op
		default:
			return err
		}
	}
	if b.checkpoint != nil {
		if err := w.checkpoint(ctx, b); err != nil {
			return err
		}
	}
	w.env.Describe(describe(&w.state.Value, b.figures, ""))
	return nil
}

// isFinal reports whether a write that got this error would get it again.
func isFinal(code space.Code) bool {
	return code == space.ErrInvalid || code == space.ErrTooLarge || code == space.ErrDenied || code == space.ErrExists || code == space.ErrNotFound
}

// writeSome commits the first of outputs, and as many more as suit one command.
func (w *writer) writeSome(ctx context.Context, r reading, outputs []output) (n int, _ error) {
	next, s := w.state.Value, w.space
	next.Reading, next.Journal = r, next.Journal+r.Seq-next.Reading.Seq
	var ops []space.Op
	for size := 0; n < len(outputs) && size < commandBytes && (outputs[n].refusal == nil) == (outputs[0].refusal == nil); n++ {
		switch o := &outputs[n]; {
		case errors.Is(o.refusal, space.ErrExists):
			next.Duplicates++
		case o.refusal != nil:
			next.Refused, next.LastRefusal = next.Refused+1, o.refusal.Error()
			ops, s = append(ops, w.record(o)), space.OnPlatform(w.env.Space) // the deployer may lack the grant
		case o.queue != "":
			ops = append(ops, space.SendOp{Queue: o.queue, Type: o.typeName, Fields: o.fields})
		default:
			ops = append(ops, space.WriteOp{Type: o.typeName, Fields: o.fields})
		}
		size += outputs[n].fields.Size() + len(outputs[n].typeName) + len(outputs[n].queue)
	}
	next.Written += int64(n)
	return n, w.commit(ctx, s, next, ops...)
}

// refuse marks the first of outputs as refused, and those after it that are
// sure to be, so that each does not cost a command.
func (w *writer) refuse(ctx context.Context, outputs []output, refusal *space.Error) {
	first := &outputs[0]
	first.refusal = refusal
	var declared *space.Type
	if refusal.Code == space.ErrInvalid && first.queue == "" {
		declared, _ = space.LookupType(ctx, w.env.Space, first.typeName) // without it, the space says
	}
	for i := range outputs {
		switch o := &outputs[i]; {
		case o.refusal != nil || o.typeName != first.typeName || o.queue != first.queue:
		case refusal.Code == space.ErrDenied:
			o.refusal = refusal
		case declared != nil:
			_, o.refusal = declared.Conform(o.fields)
		}
	}
}

func (w *writer) record(o *output) space.WriteOp {
	const kept = space.MaxEntrySize - 16<<10
	row := space.Map(o.fields)
	if _, err := space.DecodeFields(space.NewFields(space.F("", row)).Encoded()); err != nil || o.fields.Size() > kept {
		row = space.String(fmt.Sprintf("%.*s", kept/4, o.fields))
	}
	return space.WriteOp{Type: RefusalEntries, Fields: space.NewFields(
		space.F("rule", w.env.Owner), space.F("type", fmt.Sprintf("%.512s", o.typeName)), space.F("error", fmt.Sprintf("%.1024s", o.refusal)),
		space.F("fields", row), space.F(hopsField, o.hops+1),
	)}
}

func (w *writer) checkpoint(ctx context.Context, b batch) (err error) {
	next := w.state.Value
	next.Reading, next.Reading.Supertypes, next.Start, next.Written, next.Journal = b.reading, nil, b.start, 0, 0
	if next.Checkpoint, err = blob.Write(ctx, w.space, next.Owner, b.checkpoint, space.CheckOp{ID: w.state.ID, Version: w.state.Version}); err != nil {
		return err
	}
	return w.commit(ctx, w.space, next, space.TrimOp{Queue: next.Owner, Through: space.Position(next.Reading.Cursor)}, blob.DropOwned(next.Owner, next.Checkpoint))
}
