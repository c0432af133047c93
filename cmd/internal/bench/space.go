package bench

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

var states = [...]string{"NEW", "PENDING", "OPEN", "CLOSED"}

// A Space runs the workloads on a space, with a type that nobody else uses.
type Space struct {
	space space.Space
	all   space.Template
}

// NewSpace returns the workloads' driver for s.
func NewSpace(s space.Space) *Space { return &Space{s, space.Match("Bench" + rand.Text()[:6])} }

func payloadOf(e *space.Entry) Payload { return Payload(e.Fields.Get("payload").Text()) }

func (s *Space) inStage(stage int) space.Template {
	return space.Match(s.all.Type, space.Eq("state", states[stage]))
}

// Pair implements Store.
func (s *Space) Pair(ctx context.Context, p Payload) (Payload, error) {
	if _, err := space.Do(ctx, s.space, space.WriteOp{Type: s.all.Type, Fields: space.NewFields(space.Field{Name: "payload", Value: space.Bytes(p)})}); err != nil {
		return nil, err
	}
	reply, err := space.Do(ctx, s.space, space.TakeOp{Search: space.Find(s.all, 1)})
	if err != nil {
		return nil, err
	} else if len(reply.Last().Entries) == 0 {
		return nil, errors.New("a confirmed entry was not there to take")
	}
	return payloadOf(&reply.Last().Entries[0]), nil
}

type order struct {
	State   string
	Payload Payload
}

// Submit implements Pipeline.
func (s *Space) Submit(ctx context.Context, orders []Payload) error {
	ops := make([]space.Op, len(orders))
	next := order{State: states[0]}
	for i, p := range orders {
		next.Payload = p
		fields, err := space.Marshal(&next)
		if err != nil {
			return err
		}
		ops[i] = space.WriteOp{Type: s.all.Type, Fields: fields}
	}
	_, err := space.Do(ctx, s.space, ops...)
	return err
}

// Advance implements Pipeline with a worker, which runs until ctx ends.
func (s *Space) Advance(ctx context.Context, stage, limit int) error {
	next := order{State: states[stage+1]}
	w := worker.Worker{
		Name: "bench/" + states[stage], Take: []space.Template{s.inStage(stage)}, Options: worker.Options{Batch: limit},
		Work: func(_ context.Context, job *worker.Job, ops []space.Op) ([]space.Op, error) {
			next.Payload = append(next.Payload[:0], job.Fields.Get("payload").Text()...).Advanced()
			fields, err := space.Marshal(&next)
			return append(ops, space.AdvanceOp{Claim: job.Claim(), Set: fields}), err
		},
	}
	return w.Run(ctx, s.space)
}

// Collect implements Pipeline.
func (s *Space) Collect(ctx context.Context, limit int) ([]Payload, error) {
	take := space.TakeOp{Search: space.Find(s.inStage(ClosedStage), limit)}
	reply, err := s.space.Do(ctx, space.Command{Ops: []space.Op{take}, Wait: space.Forever})
	if err != nil {
		return nil, err
	}
	closed := make([]Payload, len(reply.Last().Entries))
	for i := range closed {
		closed[i] = payloadOf(&reply.Last().Entries[i])
	}
	return closed, nil
}

// Count implements Counter.
func (s *Space) Count(ctx context.Context) (int64, error) {
	reply, err := space.Do(ctx, s.space, space.CountOp{Templates: []space.Template{s.all}, Status: space.AnyStatus})
	if err != nil {
		return 0, err
	}
	return reply.Last().Count, nil
}

// Clear removes what a run that was cut short has left, if it can.
func (s *Space) Clear(ctx context.Context) {
	_, _ = space.Do(ctx, s.space, space.ClearOp{Templates: []space.Template{s.all}, Status: space.AnyStatus})
}
