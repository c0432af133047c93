package wire

import (
	"reflect"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// opTags numbers the operations. The numbers are stored, so add only at the end.
var opTags = [...]space.Op{
	space.WriteOp{}, space.AdvanceOp{}, space.CompleteOp{}, space.ClaimOp{}, space.TakeOp{},
	space.ReadOp{}, space.CountOp{}, space.FailOp{}, space.ReleaseOp{}, space.RenewOp{},
	space.UpdateOp{}, space.CheckOp{}, space.CancelOp{}, space.ClearOp{}, space.ExtendOp{},
	space.ReviveOp{}, space.BeginOp{}, space.RenewTxnOp{}, space.CommitOp{}, space.AbortOp{},
	space.SubscribeOp{}, space.UnsubscribeOp{}, space.TrimOp{}, space.StatsOp{}, space.TickOp{},
	space.SendOp{},
}

// Command codes a command. One that was decoded still needs Validate.
func (c *Coder) Command(cmd *space.Command) {
	at := 0
	Slice(c, &cmd.Ops, space.MaxOps, func(c *Coder, op *space.Op) {
		if c.Op(op); c.err != nil {
			refusal := space.AsError(c.err)
			refusal.Op, c.err = at, refusal
		}
		at++
	})
	Int(c, &cmd.Wait)
	Uint(c, &cmd.Txn)
	c.String(&cmd.IdempotencyKey)
	c.String(&cmd.As)
	c.Flags(&cmd.Platform)
}

// Op codes an operation.
func (c *Coder) Op(p *space.Op) {
	var tag uint8
	if !c.decoding {
		tag = uint8(slices.IndexFunc(opTags[:], func(op space.Op) bool { return reflect.TypeOf(op) == reflect.TypeOf(*p) }))
	}
	if Uint(c, &tag); int(tag) >= len(opTags) {
		c.Fail(space.ErrInvalid.Errorf("operation %d is unknown to this version", tag))
		return
	} else if c.decoding {
		*p = opTags[tag]
	}
	switch op := (*p).(type) {
	case space.WriteOp:
		c.write(&op)
		keep(c, p, &op)
	case space.AdvanceOp:
		c.claim(&op.Claim)
		c.Fields(&op.Set)
		keep(c, p, &op)
	case space.CompleteOp:
		c.claim(&op.Claim)
		keep(c, p, &op)
	case space.ClaimOp:
		c.search(&op.Search)
		Int(c, &op.Lease)
		c.String(&op.Worker)
		Int(c, &op.Attempts)
		Int(c, &op.Limit)
		keep(c, p, &op)
	case space.TakeOp:
		c.search(&op.Search)
		keep(c, p, &op)
	case space.ReadOp:
		c.search(&op.Search)
		Uint(c, &op.After)
		Uint(c, &op.Status)
		c.Flags(&op.Trail)
		keep(c, p, &op)
	case space.CountOp:
		c.templates(&op.Templates)
		Uint(c, &op.Status)
		keep(c, p, &op)
	case space.FailOp:
		c.claim(&op.Claim)
		c.String(&op.Error)
		Int(c, &op.Backoff)
		c.Flags(&op.Permanent)
		keep(c, p, &op)
	case space.ReleaseOp:
		c.claim(&op.Claim)
		keep(c, p, &op)
	case space.RenewOp:
		c.claim(&op.Claim)
		Int(c, &op.Lease)
		keep(c, p, &op)
	case space.UpdateOp:
		Uint(c, &op.ID)
		Uint(c, &op.Version)
		c.Fields(&op.Set)
		c.Flags(&op.Replace)
		keep(c, p, &op)
	case space.CheckOp:
		Uint(c, &op.ID)
		Uint(c, &op.Version)
		keep(c, p, &op)
	case space.CancelOp:
		Uint(c, &op.ID)
		Uint(c, &op.Version)
		keep(c, p, &op)
	case space.ClearOp:
		c.templates(&op.Templates)
		Uint(c, &op.Status)
		keep(c, p, &op)
	case space.ExtendOp:
		Uint(c, &op.ID)
		Int(c, &op.TTL)
		keep(c, p, &op)
	case space.ReviveOp:
		Uint(c, &op.ID)
		keep(c, p, &op)
	case space.BeginOp:
		Int(c, &op.Lease)
		keep(c, p, &op)
	case space.RenewTxnOp:
		Uint(c, &op.Txn)
		Int(c, &op.Lease)
		keep(c, p, &op)
	case space.CommitOp:
		Uint(c, &op.Txn)
		keep(c, p, &op)
	case space.AbortOp:
		Uint(c, &op.Txn)
		keep(c, p, &op)
	case space.SubscribeOp:
		c.Subscription(&op)
		keep(c, p, &op)
	case space.SendOp:
		c.String(&op.Queue)
		c.String(&op.Type)
		c.Fields(&op.Fields)
		keep(c, p, &op)
	case space.UnsubscribeOp:
		c.String(&op.Name)
		keep(c, p, &op)
	case space.TrimOp:
		c.String(&op.Queue)
		Uint(c, &op.Through)
		keep(c, p, &op)
	}
}

// keep stores a decoded operation. An encoder must not write to its input.
func keep[T space.Op](c *Coder, p *space.Op, op *T) {
	if c.decoding {
		*p = *op
	}
}

func (c *Coder) write(op *space.WriteOp) {
	c.String(&op.Type)
	c.Fields(&op.Fields)
	if c.Optional(*op != space.WriteOp{Type: op.Type, Fields: op.Fields}) {
		Int(c, &op.TTL)
		Int(c, &op.Delay)
		Int(c, &op.Priority)
		c.String(&op.Key)
		c.String(&op.Unique)
		c.Flags(&op.Replace, &op.Ephemeral)
	}
}

// Subscription codes the operation that makes one.
func (c *Coder) Subscription(op *space.SubscribeOp) {
	c.String(&op.Name)
	c.templates(&op.Templates)
	Uint(c, &op.On)
	Int(c, &op.Lease)
	Int(c, &op.MaxBytes)
	Int(c, &op.NewOnly)
	c.Flags(&op.Durable, &op.Consume, &op.Follow, &op.Existing, &op.Renew)
}

func (c *Coder) claim(claim *space.Claim) {
	Uint(c, &claim.ID)
	Uint(c, &claim.Fence)
}

func (c *Coder) search(s *space.Search) {
	c.templates(&s.Templates)
	Int(c, &s.Max)
	c.Flags(&s.IfExists, &s.Required)
}

func (c *Coder) templates(templates *[]space.Template) {
	Slice(c, templates, space.MaxTemplates, func(c *Coder, t *space.Template) {
		c.String(&t.Type)
		c.Conds(&t.Where)
		Uint(c, &t.ID)
		c.String(&t.Unique)
		c.String(&t.Queue)
	})
}

// Conds codes a template's conditions.
func (c *Coder) Conds(where *[]space.Cond) {
	Slice(c, where, space.MaxConds, func(c *Coder, cond *space.Cond) {
		c.String(&cond.Field)
		Uint(c, &cond.Op)
		c.Value(&cond.Value)
	})
}
