package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func init() {
	peers["space"] = peer{"space", "1 node, Raft, fsync before reply", startSpace(1)}
	peers["space-r3"] = peer{"space", "3 nodes, Raft, fsync on a majority before reply", startSpace(3)}
}

// startSpace starts `space serve` processes with default settings.
func startSpace(nodes int) func(context.Context, *run) (any, error) {
	return func(ctx context.Context, r *run) (any, error) {
		serve := func(i int, join []byte) error {
			return r.launch("serve", "--data", fmt.Sprint("n", i), "--listen", host+":0", "--join", string(join))
		}
		if err := serve(0, nil); err != nil {
			return nil, err
		}
		var url []byte
		err := await(ctx, func(context.Context) (err error) {
			url, err = os.ReadFile(filepath.Join(r.dir, "n0", "admin.url"))
			return err
		})
		for i := 1; i < nodes && err == nil; i++ {
			err = serve(i, url)
		}
		if err != nil {
			return nil, err
		}
		c, err := client.Dial(ctx, string(url))
		if err != nil {
			return nil, err
		}
		r.onShutdown(c.Close)
		return bench.NewSpace(c), await(ctx, func(ctx context.Context) error { return allVote(ctx, r.binary, url, nodes) })
	}
}

func allVote(ctx context.Context, binary string, url []byte, nodes int) error {
	status, err := exec.CommandContext(ctx, binary, "cluster", "status", "--url", string(url)).Output()
	if voters := bytes.Count(status, []byte(`"role":"follower"`)) + 1; err == nil && voters < nodes {
		err = fmt.Errorf("%d of %d nodes vote", voters, nodes)
	}
	return err
}
