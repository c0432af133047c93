package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

var (
	natsAtomic = flag.Bool("nats-atomic", false, "NATS: publish batches atomically instead of asynchronously")
	natsShared = flag.Bool("nats-shared", false, "NATS: one stream for all stages instead of one each")
)

func init() {
	add := func(name, durability string, replicas int, sync bool) {
		peers[name] = peer{"nats-server", durability, func(ctx context.Context, r *run) (any, error) {
			return startNATS(ctx, r, replicas, sync)
		}}
	}
	add("nats-r1", "1 node, sync_interval always", 1, true)
	add("nats-r3", "3 nodes, Raft, sync_interval always", 3, true)
	add("nats-r3-nosync", "3 nodes, Raft, NO fsync before ack (the default)", 3, false)
}

// natsQueue has one work-queue subject and one prefetching pull consumer for each stage.
type natsQueue struct {
	js      jetstream.JetStream
	streams []jetstream.Stream
	inbox   []chan jetstream.Msg
}

func subject(stage int) string { return fmt.Sprint("o.", stage) }

func startNATS(ctx context.Context, r *run, replicas int, sync bool) (any, error) {
	ports, err := freePorts(2 * replicas)
	if err != nil {
		return nil, err
	}
	var routes []string
	for _, port := range ports[replicas:] {
		routes = append(routes, fmt.Sprintf(`"nats://%s:%s"`, host, port))
	}
	for i := range replicas {
		name := fmt.Sprint("n", i)
		conf := fmt.Sprintf("server_name: %s\nlisten: \"%s:%s\"\njetstream {\nstore_dir: %q\n",
			name, host, ports[i], filepath.Join(r.dir, name))
		if sync {
			conf += "sync_interval: always\n"
		}
		conf += "}\n"
		if replicas > 1 {
			conf += fmt.Sprintf("cluster {\nname: c\nlisten: \"%s:%s\"\nroutes: [%s]\n}\n",
				host, ports[replicas+i], strings.Join(routes, ","))
		}
		if err := os.WriteFile(filepath.Join(r.dir, name+".conf"), []byte(conf), 0o600); err != nil {
			return nil, err
		}
		if err := r.launch("-c", name+".conf"); err != nil {
			return nil, err
		}
	}
	q := &natsQueue{}
	connect := func(port string) error {
		return await(ctx, func(context.Context) error {
			nc, err := nats.Connect("nats://"+host+":"+port, nats.NoReconnect())
			if err != nil {
				return err
			}
			r.onShutdown(nc.Close)
			q.js, err = jetstream.New(nc)
			return err
		})
	}
	if err := connect(ports[0]); err != nil {
		return nil, err
	}
	stages := 1
	if r.workload == "orders" {
		stages = bench.ClosedStage + 1
	}
	for stage := range stages {
		cfg := jetstream.StreamConfig{
			Name: fmt.Sprint("S", stage), Subjects: []string{subject(stage)}, Replicas: replicas,
			Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, AllowAtomicPublish: *natsAtomic,
		}
		if *natsShared {
			cfg.Subjects = []string{"o.*"}
		}
		if stage == 0 || !*natsShared {
			if err := await(ctx, func(ctx context.Context) error {
				s, err := q.js.CreateStream(ctx, cfg)
				if err == nil {
					q.streams = append(q.streams, s)
				}
				return err
			}); err != nil {
				return nil, err
			}
		}
		stream := q.streams[len(q.streams)-1].CachedInfo()
		if stage == 0 && replicas > 1 { // save a hop: talk to the first stream's leader
			if err := connect(ports[stream.Cluster.Leader[1]-'0']); err != nil {
				return nil, err
			}
		}
		if err := q.consume(ctx, r, stream.Config.Name, stage); err != nil {
			return nil, err
		}
	}
	return q, nil
}

func (q *natsQueue) consume(ctx context.Context, r *run, stream string, stage int) error {
	cfg := jetstream.ConsumerConfig{
		Durable: fmt.Sprint("c", stage), AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1,
	}
	if *natsShared {
		cfg.FilterSubject = subject(stage)
	}
	inbox := make(chan jetstream.Msg, r.n)
	q.inbox = append(q.inbox, inbox)
	return await(ctx, func(ctx context.Context) error {
		c, err := q.js.CreateOrUpdateConsumer(ctx, stream, cfg)
		if err != nil {
			return err
		}
		// In a new cluster the first pull can be lost, and would not be
		// repeated for 30 s: see that the server holds it.
		time.Sleep(50 * time.Millisecond)
		sub, err := c.Consume(func(m jetstream.Msg) { inbox <- m })
		if err != nil {
			return err
		}
		r.onShutdown(sub.Stop)
		err = await(ctx, func(ctx context.Context) error {
			info, err := c.Info(ctx)
			if err == nil && info.NumWaiting == 0 {
				err = errors.New("no pull request is waiting")
			}
			return err
		})
		if err != nil {
			sub.Stop()
		}
		return err
	})
}

func (q *natsQueue) publish(ctx context.Context, stage int, batch []bench.Payload) error {
	if len(batch) == 1 {
		_, err := q.js.Publish(ctx, subject(stage), batch[0])
		return err
	} else if *natsAtomic {
		return q.publishAtomic(ctx, stage, batch)
	}
	var acks []jetstream.PubAckFuture
	for _, e := range batch {
		ack, err := q.js.PublishAsync(subject(stage), e)
		if err != nil {
			return err
		}
		acks = append(acks, ack)
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// publishAtomic uses atomic batch publish, with which R1 syncs once a batch.
func (q *natsQueue) publishAtomic(ctx context.Context, stage int, batch []bench.Payload) error {
	nc, id := q.js.Conn(), fmt.Sprint(stage, "-", batch[0].ID())
	message := func(i int) *nats.Msg {
		return &nats.Msg{Subject: subject(stage), Data: batch[i],
			Header: nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {fmt.Sprint(i + 1)}}}
	}
	for i := range len(batch) - 1 {
		if err := nc.PublishMsg(message(i)); err != nil {
			return err
		}
	}
	last := message(len(batch) - 1)
	last.Header.Set("Nats-Batch-Commit", "1")
	reply, err := nc.RequestMsgWithContext(ctx, last)
	if err != nil {
		return err
	}
	var ack struct{ Count int }
	if json.Unmarshal(reply.Data, &ack) != nil || ack.Count != len(batch) {
		return fmt.Errorf("batch of %d: %s", len(batch), reply.Data)
	}
	return nil
}

// hop publishes a stage's messages to the next stage, if forward is set, then
// acks them and awaits the confirmations. The two steps are not atomic.
func (q *natsQueue) hop(ctx context.Context, stage, limit int, forward bool) ([]bench.Payload, error) {
	msgs, err := bench.Receive(ctx, q.inbox[stage], limit)
	if err != nil {
		return nil, err
	}
	batch := make([]bench.Payload, len(msgs))
	for i, m := range msgs {
		if batch[i] = m.Data(); forward {
			batch[i] = batch[i].Advanced()
		}
	}
	if forward {
		if err := q.publish(ctx, stage+1, batch); err != nil {
			return nil, err
		}
	}
	var g errgroup.Group
	for _, m := range msgs[1:] {
		g.Go(func() error { return m.DoubleAck(ctx) })
	}
	if err := msgs[0].DoubleAck(ctx); err != nil {
		return nil, err
	}
	return batch, g.Wait()
}

func (q *natsQueue) Pair(ctx context.Context, e bench.Payload) (bench.Payload, error) {
	if err := q.publish(ctx, 0, []bench.Payload{e}); err != nil {
		return nil, err
	}
	got, err := q.hop(ctx, 0, 1, false)
	if err != nil {
		return nil, err
	}
	return got[0], nil
}

func (q *natsQueue) Submit(ctx context.Context, orders []bench.Payload) error {
	return q.publish(ctx, 0, orders)
}

func (q *natsQueue) Advance(ctx context.Context, stage, limit int) error {
	_, err := q.hop(ctx, stage, limit, true)
	return err
}

func (q *natsQueue) Collect(ctx context.Context, limit int) ([]bench.Payload, error) {
	return q.hop(ctx, bench.ClosedStage, limit, false)
}

func (q *natsQueue) Count(ctx context.Context) (total int64, _ error) {
	for _, s := range q.streams {
		info, err := s.Info(ctx)
		if err != nil {
			return 0, err
		}
		total += int64(info.State.Msgs)
	}
	return total, nil
}
