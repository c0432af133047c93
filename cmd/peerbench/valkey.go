package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/rueidis"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

func init() {
	peers["valkey"] = peer{"valkey-server", "1 node, AOF fsync before reply", startValkey}
}

// valkey keeps one stream, with one consumer group, for each stage.
type valkey struct{ rueidis.Client }

var valkeyKeys = [...]string{"{o}new", "{o}pending", "{o}open", "{o}closed"}

// valkeyPop is a destructive take in one round trip and one fsync.
var valkeyPop = rueidis.NewLuaScript(`
	local e = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
	redis.call('XDEL', KEYS[1], e[1])
	return e[2][2]`)

func startValkey(ctx context.Context, r *run) (any, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	if err := r.launch("--bind", host, "--port", ports[0], "--save", "",
		"--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"); err != nil {
		return nil, err
	}
	multiplex := 2 // four pipelined connections; one is better for small commands
	if r.workload == "pairs" {
		multiplex = -1
	}
	var v valkey
	if err := await(ctx, func(context.Context) (err error) {
		v.Client, err = rueidis.NewClient(rueidis.ClientOption{
			InitAddress: []string{host + ":" + ports[0]}, ForceSingleClient: true,
			DisableCache: true, DisableRetry: true, PipelineMultiplex: multiplex,
		})
		return err
	}); err != nil {
		return nil, err
	}
	r.onShutdown(v.Close)
	for _, key := range valkeyKeys {
		if err := v.send(ctx, v.B().XgroupCreate().Key(key).Group("g").Id("0").Mkstream().Build()); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// send pipelines cmds and checks every reply, those inside an EXEC too.
func (v valkey) send(ctx context.Context, cmds ...rueidis.Completed) error {
	for _, reply := range v.DoMulti(ctx, cmds...) {
		msg, err := reply.ToMessage()
		if err == nil && msg.IsArray() {
			inner, _ := msg.ToArray()
			for i := range inner {
				err = errors.Join(err, inner[i].Error())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v valkey) add(stage int, e bench.Payload) rueidis.Completed {
	return v.B().Xadd().Key(valkeyKeys[stage]).Id("*").FieldValue().FieldValue("p", rueidis.BinaryString(e)).Build()
}

func (v valkey) Pair(ctx context.Context, e bench.Payload) (bench.Payload, error) {
	if err := v.Do(ctx, v.add(0, e)).Error(); err != nil {
		return nil, err
	}
	return valkeyPop.Exec(ctx, v.Client, valkeyKeys[:1], nil).AsBytes()
}

func (v valkey) Submit(ctx context.Context, orders []bench.Payload) error {
	var cmds []rueidis.Completed
	for _, e := range orders {
		cmds = append(cmds, v.add(0, e))
	}
	return v.send(ctx, cmds...)
}

func (v valkey) Advance(ctx context.Context, stage, limit int) error {
	_, err := v.hop(ctx, stage, limit)
	return err
}

func (v valkey) Collect(ctx context.Context, limit int) ([]bench.Payload, error) {
	return v.hop(ctx, bench.ClosedStage, limit)
}

// hop claims from a stage; one MULTI then feeds the next stage, if there is
// one, and removes what was claimed.
func (v valkey) hop(ctx context.Context, stage, limit int) (claimed []bench.Payload, _ error) {
	key := valkeyKeys[stage]
	streams, err := v.Do(ctx, v.B().Xreadgroup().Group("g", "c").Count(int64(limit)).
		Block(1000).Streams().Key(key).Id(">").Build()).AsXReadSlices()
	if rueidis.IsRedisNil(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("XREADGROUP: %w", err)
	}
	var ids []string
	cmds := []rueidis.Completed{v.B().Multi().Build()}
	for _, m := range streams[key] {
		e := bench.Payload(m.FieldValues[0].Value)
		ids, claimed = append(ids, m.ID), append(claimed, e)
		if stage < bench.ClosedStage {
			cmds = append(cmds, v.add(stage+1, e.Advanced()))
		}
	}
	return claimed, v.send(ctx, append(cmds,
		v.B().Xack().Key(key).Group("g").Id(ids...).Build(),
		v.B().Xdel().Key(key).Id(ids...).Build(),
		v.B().Exec().Build())...)
}

func (v valkey) Count(ctx context.Context) (total int64, _ error) {
	for _, key := range valkeyKeys {
		n, err := v.Do(ctx, v.B().Xlen().Key(key).Build()).AsInt64()
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
