package store

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A generator makes commands that collide often: few types, values, keys and
// names, and ids picked from what a store holds.
type generator struct {
	*rand.Rand
	store *Store
	// crowded logs write far more than they take, so that indexes matter.
	crowded, keyed, ranked bool
}

func newGenerator(seed uint64, s *Store) *generator {
	return &generator{rand.New(rand.NewPCG(seed, 0)), s, seed%2 == 0, seed%3 > 0, seed%5 > 1}
}

func oneOf[T any](g *generator, choices ...T) (v T) {
	if len(choices) == 0 {
		return v
	}
	return choices[g.IntN(len(choices))]
}

// rarely returns one of choices one time in n, and otherwise zero.
func rarely[T any](g *generator, n int, choices ...T) (v T) {
	if g.IntN(n) > 0 {
		return v
	}
	return oneOf(g, choices...)
}

func (g *generator) typeName() string  { return oneOf(g, "Base", "Base", "Base", "Sub", "Other") }
func (g *generator) fieldName() string { return oneOf(g, "a", "a", "a", "b", "b", "c", "d", "m.x") }
func (g *generator) queue() string     { return oneOf(g, "q1", "q2") }

func (g *generator) span() time.Duration { return time.Duration(1+g.IntN(6)) * time.Second }

func (g *generator) value() space.Value {
	if g.IntN(4) > 0 {
		return space.Int(g.Int64N(3))
	}
	return oneOf(g, space.Value{}, space.Float(1), space.Float(1.5), space.String("1"), space.Bytes([]byte("1")),
		space.Bool(true), space.List(space.Int(1)), space.List(space.Float(1)))
}

func (g *generator) fields() space.Fields {
	all := []space.Field{space.F("a", g.value()), space.F("b", g.value()), space.F("c", g.value()),
		space.F("m", space.Map(space.NewFields(space.F("x", g.value()))))}
	return space.NewFields(all[g.IntN(2):][:1+g.IntN(3)]...)
}

func (g *generator) cond() space.Cond {
	switch g.IntN(6) {
	case 0:
		return space.Cond{Field: g.fieldName(), Op: oneOf(g, space.OpIn, space.OpNotIn), Value: space.List(g.value(), g.value())}
	case 1:
		return space.Cond{Field: g.fieldName(), Op: oneOf(g, space.OpNe, space.OpLt, space.OpLe, space.OpGt, space.OpGe), Value: g.value()}
	case 2:
		return oneOf(g, space.Gt("a", 1), space.Gt("b", 2)) // repeated, so that it earns an index
	default:
		return space.Eq(g.fieldName(), g.value())
	}
}

func (g *generator) templates(queues bool) []space.Template {
	templates := make([]space.Template, oneOf(g, 1, 1, 1, 2, 3))
	for i := range templates {
		t := &templates[i]
		t.Type, t.ID, t.Unique = oneOf(g, g.typeName(), g.typeName(), ""), rarely(g, 20, g.record(space.AnyStatus).id), rarely(g, 20, "u1", "u2")
		for range oneOf(g, 0, 1, 1, 2, 3) {
			t.Where = append(t.Where, g.cond())
		}
		if name := g.queue(); queues && g.IntN(8) == 0 {
			t.Queue = name
		}
	}
	return templates
}

// record returns a record with one of statuses, or else one that is not stored.
func (g *generator) record(statuses space.Status) *record {
	found := slices.DeleteFunc(allRecords(g.store), func(r *record) bool { return !r.is(statuses) || r.typ.platform })
	if len(found) == 0 {
		return &record{id: 1 << 40, hold: new(hold)}
	}
	return oneOf(g, found...)
}

func (g *generator) claim() space.Claim {
	r := g.record(space.Claimed)
	return space.Claim{ID: r.id, Fence: r.hold.id}
}

func (g *generator) txn() space.Txn {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(g.store.holds)), func(id uint64) bool { return !g.store.holds[id].isTxn })
	return space.Txn(oneOf(g, ids...))
}

func (g *generator) write() space.Op {
	op := space.WriteOp{
		Type: g.typeName(), Fields: g.fields(), TTL: rarely(g, 8, 3*g.span()), Delay: rarely(g, 8, g.span()),
		Unique: rarely(g, 25, "u1", "u2"), Replace: g.IntN(2) == 0, Ephemeral: g.IntN(20) == 0,
	}
	if g.keyed {
		op.Key = rarely(g, 2, "k1", "k2", "k3", "k4", "k5")
	}
	if g.ranked {
		op.Priority = rarely[int16](g, 3, -1, 1, 32767)
	}
	return op
}

func (g *generator) status() space.Status {
	return rarely(g, 3, space.Status(g.IntN(int(space.AnyStatus)+1)))
}

func (g *generator) search() space.Op {
	search := space.Search{Templates: g.templates(true), Max: oneOf(g, 0, 1, 2, 3, 7), IfExists: g.IntN(5) == 0}
	switch g.IntN(3) {
	case 0:
		return space.ReadOp{Search: search, Status: g.status(), After: rarely(g, 4, g.record(space.AnyStatus).position())}
	case 1:
		return space.TakeOp{Search: search}
	default:
		return space.ClaimOp{Search: search, Lease: 2 * g.span(), Worker: oneOf(g, "w1", "w2"), Attempts: g.IntN(3), Limit: rarely(g, 4, 1, 3)}
	}
}

func (g *generator) op() space.Op {
	switch n := g.IntN(44); {
	case n < 10:
		return g.write()
	case n < 16:
		return g.search()
	case n < 19:
		return space.CompleteOp{Claim: g.claim()}
	case n < 22:
		return space.AdvanceOp{Claim: g.claim(), Set: g.fields()}
	case n < 25:
		return space.FailOp{Claim: g.claim(), Backoff: rarely(g, 2, g.span()), Permanent: g.IntN(5) == 0}
	}
	id := g.record(space.AnyStatus | space.Uncommitted).id
	declaration, _ := space.Put("Sub", space.Type{Name: "Sub", Extends: oneOf(g, "Base", "Base", ""), Key: rarely(g, 3, "a"), Unique: rarely(g, 6, "b")})
	durable := g.IntN(3) == 0
	return oneOf[space.Op](g,
		space.ReleaseOp{Claim: g.claim()}, space.RenewOp{Claim: g.claim(), Lease: g.span()},
		space.UpdateOp{ID: id, Set: g.fields(), Replace: g.IntN(2) == 0}, space.CancelOp{ID: id, Version: rarely[uint32](g, 3, 2)},
		space.ExtendOp{ID: id, TTL: rarely(g, 2, g.span())}, space.ReviveOp{ID: g.record(space.Dead).id},
		space.ClearOp{Templates: []space.Template{space.Match(g.typeName(), space.Eq("a", 0), g.cond())}, Status: g.status()},
		space.BeginOp{Lease: 3 * g.span()}, space.BeginOp{}, space.CommitOp{Txn: g.txn()}, space.AbortOp{Txn: g.txn()},
		space.SubscribeOp{
			Name: g.queue(), Templates: g.templates(false), On: space.ChangeKind(g.IntN(1024)), Lease: rarely(g, 2, 4*g.span()),
			Durable: durable, Consume: durable && g.IntN(4) == 0, Existing: g.IntN(3) == 0, MaxBytes: rarely[int64](g, 4, 2000),
		},
		space.UnsubscribeOp{Name: g.queue()}, space.TrimOp{Queue: g.queue(), Through: space.PositionOf(0, id)},
		space.SendOp{Queue: g.queue(), Type: g.typeName(), Fields: g.fields()}, space.StatsOp{}, declaration)
}

func (g *generator) command() space.Command {
	cmd := space.Command{Platform: true, Txn: rarely(g, 4, g.txn())}
	switch n := g.IntN(10); {
	case n < 3:
		cmd.Ops, cmd.Wait = []space.Op{g.search()}, rarely(g, 2, g.span(), 5*g.span(), space.Forever)
	case n < 4:
		cmd.Ops = []space.Op{space.CountOp{Templates: g.templates(true), Status: g.status()}}
	case n < 6 && g.crowded:
		for range 6 {
			cmd.Ops = append(cmd.Ops, g.write())
		}
	default:
		for range oneOf(g, 1, 1, 1, 2, 3) {
			cmd.Ops = append(cmd.Ops, g.op())
		}
		cmd.IdempotencyKey = rarely(g, 30, "i1", "i2", "i3")
	}
	return cmd
}
