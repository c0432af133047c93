package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

func init() {
	peers["etcd"] = peer{"etcd", "3 nodes, Raft, WAL fsync before ack", startEtcd}
}

// etcd callers take back their own key, so they neither search nor contend.
type etcd struct{ *clientv3.Client }

func startEtcd(ctx context.Context, r *run) (any, error) {
	ports, err := freePorts(6)
	if err != nil {
		return nil, err
	}
	url := func(i int) string { return "http://" + host + ":" + ports[i] }
	var cluster []string
	for i := range 3 {
		cluster = append(cluster, fmt.Sprintf("n%d=%s", i, url(3+i)))
	}
	for i := range 3 {
		if err := r.launch("--name", fmt.Sprint("n", i), "--logger", "zap", "--log-level", "error",
			"--listen-client-urls", url(i), "--advertise-client-urls", url(i),
			"--listen-peer-urls", url(3+i), "--initial-advertise-peer-urls", url(3+i),
			"--initial-cluster", strings.Join(cluster, ",")); err != nil {
			return nil, err
		}
	}
	var leader etcd
	next := 0
	err = await(ctx, func(ctx context.Context) error {
		next = (next + 1) % 3
		c, err := clientv3.New(clientv3.Config{Endpoints: []string{url(next)}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		s, err := c.Status(ctx, url(next))
		if err != nil || s.Leader != s.Header.MemberId {
			_ = c.Close()
			return errors.Join(errors.New("no leader found"), err)
		}
		r.onShutdown(func() { _ = c.Close() })
		leader.Client = c
		return nil
	})
	return leader, err
}

func (c etcd) Pair(ctx context.Context, e bench.Payload) (bench.Payload, error) {
	key := fmt.Sprintf("o/%016x", e.ID())
	put, err := c.Put(ctx, key, string(e))
	if err != nil {
		return nil, err
	}
	take, err := c.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(key), "=", put.Header.Revision)).
		Then(clientv3.OpDelete(key, clientv3.WithPrevKV())).Commit()
	if err != nil {
		return nil, err
	} else if !take.Succeeded {
		return nil, fmt.Errorf("%s changed before its take", key)
	}
	return take.Responses[0].GetResponseDeleteRange().PrevKvs[0].Value, nil
}

func (c etcd) Count(ctx context.Context) (int64, error) {
	got, err := c.Get(ctx, "o/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return got.Count, nil
}
