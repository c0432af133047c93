package rules

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	// queuedSize is about what a queue charges for an entry, besides its fields.
	queuedSize = 256
	// maxPending is how many bytes of outputs end a batch early.
	maxPending = 4 << 20
)

// An evaluator turns a rule's entries into its outputs, the same way when it
// replays them as it did the first time.
type evaluator struct {
	env     grid.ServiceEnv
	config  space.Fields
	rule    Rule
	program *cep.Program
	engine  *cep.Engine
	when    *expr.Expr
	guard   loopGuard

	reading   reading
	journal   int64 // bytes, since the checkpoint
	replaying bool
	// skip counts the outputs still to come that are in the space already.
	skip    int64
	outputs []output
	pending int   // their bytes
	hops    int64 // of the entry at hand
}

// load starts a rule from saved state, if there is any, and returns the parts of
// it that start empty although there is.
func (v *evaluator) load(ctx context.Context, config space.Fields, saved []byte) (reset []string, err error) {
	v.config, v.rule, v.when = config, Rule{}, nil
	if err := config.Decode(&v.rule); err != nil {
		return nil, err
	} else if v.program, err = v.rule.Compile(); err != nil {
		return nil, err
	} else if v.guard.returning, err = returningOutputs(ctx, v.env.Space, v.program); err != nil {
		return nil, err
	}
	if v.rule.When != "" {
		if v.when, err = expr.Compile(v.rule.When); err != nil {
			return nil, err
		}
	}
	options := v.rule.options()
	options.Emit, options.Log = v.emit, func(line string) {
		if !v.replaying {
			v.env.Log.Info(line)
		}
	}
	if saved == nil {
		v.engine = cep.New(v.program, options)
		return nil, nil
	}
	v.engine, reset, err = cep.Restore(v.program, options, saved)
	return reset, err
}

func (v *evaluator) emit(row cep.Row) {
	o := output{typeName: row.Type, fields: row.Fields(), hops: v.hops}
	if v.hops > 0 || slices.Contains(v.guard.returning, row.Type) {
		o.fields = o.fields.With(hopsField, space.Int(v.hops+1))
	}
	if slices.Contains(v.program.Inputs, row.Type) && slices.Contains(v.rule.Publish, row.Type) {
		o.fields = o.fields.With(ruleField, space.String(v.env.Owner))
	}
	if row.Type == "LifecycleChange" && o.fields.Get("rule").IsNull() {
		o.fields = o.fields.With("rule", space.String(v.env.Owner)) // for the artifact's history
	}
	v.add(o)
	for _, o.queue = range v.rule.Send {
		v.add(o)
	}
}

func (v *evaluator) add(o output) {
	if v.skip > 0 {
		v.skip--
		return
	}
	v.outputs, v.pending = append(v.outputs, o), v.pending+o.fields.Size()+queuedSize
}

func (v *evaluator) hasRoom() bool { return v.replaying || v.pending < maxPending }

// advance reports whether the clock has reached a time, with the rule running.
func (v *evaluator) advance(to int64) bool {
	v.hops = 0
	reached, err := advance(v.engine, to, v.hasRoom)
	v.reading.Clock = max(v.reading.Clock, reached)
	v.stopFor(err)
	return reached == to && err == nil
}

func (v *evaluator) stopFor(err error) {
	if err != nil && v.reading.Stopped == "" {
		v.reading.Stopped = err.Error()
	}
}

// take processes an entry of the queue. It reports false if it has not, because
// the rule has stopped or the outputs so far must be written first.
func (v *evaluator) take(ctx context.Context, e *space.Entry) (bool, error) {
	if !v.hasRoom() || !v.advance(e.Clock.Millis()) {
		return false, nil
	}
	supertypes, err := v.supertypes(ctx, e.Type)
	if err != nil {
		return false, err
	}
	hops, marked := e.Fields.Lookup(hopsField)
	if v.hops = hops.Int(); int64(e.Change.Seq) <= v.reading.Pardoned {
		v.hops = min(v.hops, deepHops-1)
	}
	if err := v.guard.admit(v.hops); err != nil && !v.replaying {
		v.stopFor(err)
		return false, nil
	}
	v.journal += int64(e.Fields.Size()) + queuedSize
	v.reading.Cursor, v.reading.Seq = int64(e.Position()), int64(e.Change.Seq)
	if marked && e.Fields.Get(ruleField).Text() == v.env.Owner || !v.passes(e.Fields) {
		return true, nil
	}
	before := len(v.outputs)
	err = v.engine.Push(cep.Event{
		Type: e.Type, Supertypes: supertypes, Time: e.Clock.Millis(), Fields: e.Fields,
		ID: e.Change.Source, Removed: e.Change.Kind&space.Removals != 0,
	})
	if v.stopFor(err); errors.Is(err, cep.ErrRunaway) {
		v.outputs = v.outputs[:before]
	}
	return true, nil
}

func (v *evaluator) passes(fields space.Fields) bool {
	if v.when == nil {
		return true
	}
	holds, err := v.when.Holds(fields)
	if err != nil {
		v.reading.Untested++
	}
	return holds && err == nil
}

// supertypes returns those of a type that are the rule's inputs.
func (v *evaluator) supertypes(ctx context.Context, name string) ([]string, error) {
	known, ok := v.reading.Supertypes[name]
	if ok || len(v.program.Inputs) == 1 && v.program.Inputs[0] == name {
		return known, nil
	}
	h, err := readSupertypes(ctx, v.env.Space)
	known = slices.DeleteFunc(h.of(name), func(t string) bool { return !slices.Contains(v.program.Inputs, t) })
	all := map[string][]string{name: known}
	maps.Copy(all, v.reading.Supertypes)
	v.reading.Supertypes = all
	return known, err
}

// cut returns what has come of the entries since the last cut.
func (v *evaluator) cut() batch {
	b := batch{outputs: v.outputs, reading: v.reading, figures: figures{Stats: v.engine.Stats(), clock: "commit"}}
	if field := v.rule.EventTime.Field; field != "" {
		b.figures.clock = "event:" + field
	}
	v.outputs, v.pending = nil, 0
	return b
}

// cutAtCheckpoint is cut, with a checkpoint from which the clock resumes at start.
func (v *evaluator) cutAtCheckpoint(start int64) batch {
	b := v.cut()
	b.checkpoint, b.start = encodeCheckpoint(v.config, v.engine.Save()), start
	v.journal, v.reading.Supertypes = 0, nil
	return b
}
