package blob_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func Example() {
	ctx, s := context.Background(), spacetest.New()
	manifest, err := blob.Write(ctx, s, "reports", make([]byte, 3*space.MaxEntrySize))
	if err != nil {
		panic(err)
	}
	data, err := blob.Read(ctx, s, manifest)
	fmt.Println(len(data), err)
	// Output: 3145728 <nil>
}

func write(t *testing.T, s space.Space, owner string, size int) (blob.Manifest, []byte) {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	m, err := blob.Write(t.Context(), s, owner, data)
	if err != nil {
		t.Fatal(err)
	}
	return m, data
}

func TestBlobsOfAnySizeComeBack(t *testing.T) {
	s := spacetest.New()
	for _, size := range []int{0, 1, 480 << 10, 480<<10 + 1, space.MaxCommandSize + 1} {
		m, data := write(t, s, "o", size)
		if got, err := blob.Read(t.Context(), s, m); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes come back as %d, %v", size, len(got), err)
		}
	}
}

func TestDropping(t *testing.T) {
	s := spacetest.New()
	kept, _ := write(t, s, "a", 10)
	stale, _ := write(t, s, "a", 10)
	foreign, _ := write(t, s, "b", 10)
	dropped, _ := write(t, s, "b", 10)
	if _, err := space.Do(t.Context(), space.OnPlatform(s), blob.DropOwned("a", kept), blob.Drop(dropped)); err != nil {
		t.Fatal(err)
	}
	for m, want := range map[blob.Manifest]error{kept: nil, foreign: nil, stale: space.ErrNotFound, dropped: space.ErrNotFound} {
		if _, err := blob.Read(t.Context(), s, m); !errors.Is(err, want) {
			t.Errorf("reading gives %v, want %v", err, want)
		}
	}
}

func TestAFailedGuardWritesNothing(t *testing.T) {
	s := spacetest.New()
	_, err := blob.Write(t.Context(), s, "o", []byte("x"), space.CheckOp{ID: 99})
	if reply, _ := space.Do(t.Context(), s, space.StatsOp{}); !errors.Is(err, space.ErrNotFound) || reply.Last().Stats.Bytes != 0 {
		t.Errorf("the error is %v, and the stats %+v", err, reply.Last().Stats)
	}
}
