package main

import (
	"context"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

// disk is not a peer but a yardstick: a pair is two synced appends to a file.
type disk struct{ *os.File }

func init() {
	peers["disk"] = peer{"", "yardstick: two append+fdatasync calls a pair", func(_ context.Context, r *run) (any, error) {
		f, err := os.Create(filepath.Join(r.dir, "data"))
		return disk{f}, err
	}}
}

func (d disk) Count(context.Context) (int64, error) { return 0, nil }

func (d disk) Pair(_ context.Context, e bench.Payload) (bench.Payload, error) {
	for range 2 {
		if _, err := d.Write(e); err != nil {
			return nil, err
		}
		if err := syscall.Fdatasync(int(d.Fd())); err != nil {
			return nil, err
		}
	}
	return e, nil
}
