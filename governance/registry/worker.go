package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Run runs.
const Kind = "registry"

const (
	// keepRefusals is how long a refusal stays in the history. One for an
	// artifact that does not exist stays for keepStrays.
	keepRefusals = 90 * 24 * time.Hour
	keepStrays   = time.Hour
	// Status warns of a history that is over this many bytes, or a tenth of the
	// quota.
	largeHistory   = 64 << 20
	surveyInterval = 10 * time.Second
)

// Run is the grid.ServiceFunc of the registry worker.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	s := space.OnPlatform(env.Space)
	ctx, stop := context.WithCancel(ctx)
	var surveying sync.WaitGroup
	defer surveying.Wait()
	defer stop()
	surveying.Go(func() { survey(ctx, s, env.Describe) })
	w := worker.Worker{
		Name: env.Owner, Log: env.Log,
		Take: []space.Template{space.Match(space.TypeOf[LifecycleChange]()), space.Match(space.TypeOf[ArtifactChange]()), space.Match(space.TypeOf[timer]())},
		// One at a time keeps the changes in order, across a failover too.
		Options: worker.Options{Batch: 1, Limit: 1, Lease: time.Second, Attempts: math.MaxInt32, Grace: time.Millisecond},
		Work: func(ctx context.Context, job *worker.Job, ops []space.Op) ([]space.Op, error) {
			o := &outcome{ops: append(ops, space.CompleteOp{Claim: job.Claim()})}
			settle := o.settle
			if job.Type == space.TypeOf[timer]() {
				settle = o.ring
			}
			err := settle(ctx, s, job)
			return o.ops, cmp.Or(err, o.err)
		},
	}
	return w.Run(ctx, s)
}

// survey keeps the size of the registry in status, and timers in step with the
// lifecycles.
func survey(ctx context.Context, s space.Space, describe func(grid.Detail)) {
	ticker := time.NewTicker(surveyInterval)
	defer ticker.Stop()
	var timers retimer
	for ctx.Err() == nil {
		_ = timers.catchUp(ctx, s)                                       // the next survey tries again
		if reply, err := space.Do(ctx, s, space.StatsOp{}); err == nil { // else the next one will do
			describe(detailOf(reply.Last().Stats))
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func detailOf(stats *space.Stats) (detail grid.Detail) {
	types := map[string]space.TypeStats{}
	for _, t := range stats.Types {
		types[t.Name] = t
	}
	history := types[space.TypeOf[Event]()]
	detail.Figures = space.NewFields(space.F("artifacts", types[space.TypeOf[Artifact]()].Ready), space.F("events", history.Ready), space.F("historyBytes", history.Bytes))
	if history.Bytes > largeHistory || stats.Quota > 0 && history.Bytes > stats.Quota/10 {
		detail.Warning = fmt.Sprintf("the history holds %s; drop old events with `space registry prune`", humanize.IBytes(uint64(history.Bytes)))
	}
	return detail
}

// An outcome is what is to be committed with a request.
type outcome struct {
	ops []space.Op
	err error
}

func (o *outcome) add(op space.WriteOp, err error) {
	o.ops, o.err = append(o.ops, op), cmp.Or(o.err, err)
}

func (o *outcome) clear(t space.Template) {
	o.ops = append(o.ops, space.ClearOp{Templates: []space.Template{t}, Status: space.AnyStatus})
}

func (o *outcome) settle(ctx context.Context, s space.Space, job *worker.Job) error {
	typeName, err := requestType(ctx, s, job.Type)
	if err != nil {
		return err
	}
	r, err := readRequest(typeName, job.Fields)
	if err != nil {
		return worker.Permanent(err)
	} else if job.Version != 1 {
		// A worker's step keeps the writer's stamp on fields that it never wrote.
		return worker.Permanent(errors.New("the change was altered after it was written: write a new one"))
	}
	d := &decision{request: r, event: Event{
		Artifact: r.Artifact, Operation: r.Operation, Action: r.Action, Item: r.Check, By: job.Writer, Rule: r.Rule, Request: int64(job.ID),
	}}
	if err := d.load(ctx, s, job); err != nil {
		return err
	}
	exists, before := d.artifact.Name != "", d.artifact.Stays()
	switch d.decide(); {
	case d.event.Refused != "" && exists:
		o.add(space.NewWrite(d.event, space.TTL(keepRefusals)))
	case d.event.Refused != "":
		o.add(space.NewWrite(d.event, space.TTL(keepStrays)))
	case r.Operation == OpPrune:
		o.clear(space.Match(space.TypeOf[Event](), space.Lt("time", r.Before), space.Ne("operation", OpPrune)))
		o.add(space.NewWrite(d.event))
	default:
		o.record(d, before)
	}
	return nil
}

// requestType returns the kind of request that a type is, or extends.
func requestType(ctx context.Context, s space.Space, name string) (string, error) {
	for depth := 0; name != space.TypeOf[ArtifactChange]() && name != space.TypeOf[LifecycleChange](); depth++ {
		declared, err := space.Read[space.Type](ctx, s, space.WithUnique(name))
		if errors.Is(err, space.ErrUnavailable) {
			return "", err
		} else if name = declared.Value.Extends; name == "" || depth == space.MaxDepth {
			return "", worker.Permanent(errors.New("the entry's type no longer extends LifecycleChange or ArtifactChange"))
		}
	}
	return name, nil
}

// load reads what the decision depends on.
func (d *decision) load(ctx context.Context, s space.Space, job *worker.Job) error {
	reply, err := space.Do(ctx, s, readUnique[Artifact](d.Artifact), readUnique[space.Token](d.event.By))
	if err != nil {
		return err
	}
	// Not the time of the write, or a delayed request would backdate a stay.
	d.now = job.Time.Add(reply.Clock.Sub(job.Clock))
	d.event.Time = d.now
	d.token.Name = d.event.By // a token that was revoked has no roles
	for i, target := range []any{&d.artifact, &d.token} {
		for _, e := range reply.Results[i].Entries {
			if err := e.Fields.Decode(target); err != nil {
				return err
			}
		}
	}
	wanted := names(d.artifact.Stays(), func(s Stay) string { return s.Lifecycle })
	if d.Lifecycle != "" {
		wanted = append(wanted, d.Lifecycle)
	}
	if len(wanted) == 0 || d.Operation == OpUpdate {
		return nil
	}
	if reply, err = space.Do(ctx, s, readUnique[Lifecycle](wanted...)); err != nil {
		return err
	}
	found, err := space.Items[Lifecycle](reply.Last().Entries)
	if d.Lifecycle != "" && !slices.ContainsFunc(found, func(l space.Item[Lifecycle]) bool { return l.Value.Name == d.Lifecycle }) {
		found, err = space.ReadAll[Lifecycle](ctx, s) // for the refusal to suggest one
	}
	d.lifecycles = map[string]Lifecycle{}
	for _, l := range found {
		d.lifecycles[l.Value.Name] = l.Value
	}
	return err
}

func readUnique[T any](values ...string) space.ReadOp {
	read := space.ReadOp{Search: space.Search{Max: len(values)}}
	for _, value := range values {
		read.Templates = append(read.Templates, space.Template{Type: space.TypeOf[T](), Unique: value})
	}
	return read
}

// record commits a change that was allowed. The artifact had the stays before.
func (o *outcome) record(d *decision, before []Stay) {
	after := d.artifact.Stays()
	told := after
	switch d.Operation {
	case OpDelete:
		after = nil
	case OpDetach:
		told = []Stay{{Lifecycle: d.Lifecycle}}
	case OpCreate, OpUpdate:
	default:
		told = slices.DeleteFunc(slices.Clone(after), func(s Stay) bool { return s.Lifecycle != d.event.Lifecycle })
	}
	if d.Operation == OpDelete {
		o.clear(space.Template{Type: space.TypeOf[Artifact](), Unique: d.Artifact})
	} else {
		o.add(space.Put(d.Artifact, d.artifact))
	}
	o.add(space.NewWrite(d.event))
	if len(told) == 0 {
		told = []Stay{{}}
	}
	for i := range told {
		o.tell(&d.event, &told[i])
	}
	for _, stay := range before {
		if !slices.ContainsFunc(after, stay.same) {
			o.stopTimer(d.Artifact, &stay)
		}
	}
	for _, stay := range after {
		if lifecycle := d.lifecycles[stay.Lifecycle]; !slices.ContainsFunc(before, stay.same) {
			o.setTimer(d.Artifact, &stay, lifecycle.State(stay.State), 0)
		}
	}
}

func (s *Stay) same(other Stay) bool { return s.Lifecycle == other.Lifecycle && s.Since == other.Since }

func (o *outcome) tell(e *Event, stay *Stay) {
	o.add(space.NewWrite(Activity{e.Operation, e.Artifact, stay.Lifecycle, stay.State, stay.Since, e.Action, e.Item, e.By}))
}
