package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

type loneNetwork struct{ net.Listener }

func (loneNetwork) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("there are no other nodes")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openAlone(dir string) (*Replica, <-chan *Term, error) {
	terms := make(chan *Term, 8)
	r, err := Open(Config{
		Dir: filepath.Join(dir, "raft"), ID: "a", Network: loneNetwork{must(net.Listen("tcp", "127.0.0.1:0"))}, SnapshotBytes: 1 << 20,
		Genesis: space.Command{Ops: []space.Op{space.WriteOp{Type: "Greeting"}}}, Lead: func(t *Term) { terms <- t },
	})
	if err == nil {
		err = r.Found(Member{ID: "a", Address: "a:1", Voter: true})
	}
	return r, terms, err
}

func Example() {
	dir := must(os.MkdirTemp("", "replica"))
	defer os.RemoveAll(dir)
	r, terms, _ := openAlone(dir)
	defer r.Close()

	responses := make(chan wire.Response, 2)
	conn := must((<-terms).Connect(0, "", func(r *wire.Response) { responses <- *r }))
	<-responses // the session
	count := &wire.Request{Seq: 1, Command: space.Command{Ops: []space.Op{space.CountOp{Templates: []space.Template{{Type: "Greeting"}}}}}}
	conn.Submit(count, wire.Encode(count))
	conn.Flush()
	fmt.Println((<-responses).Reply.Last().Count)
	// Output: 1
}

func TestNewerEntryIsRefusedAtTheStart(t *testing.T) {
	dir := t.TempDir()
	r, terms, err := openAlone(dir)
	if err != nil {
		t.Fatal(err)
	}
	var b batch
	b.seal((<-terms).number, store.Stamp{})
	b.data[0] = logVersion + 1
	r.raft.Apply(b.data, 0)
	<-r.Context().Done()
	running := context.Cause(r.Context())
	_ = r.Close()
	_, _, starting := openAlone(dir)
	for _, err := range []error{running, starting} {
		if err == nil || !strings.Contains(err.Error(), "run a newer release") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestFoundingResumesAfterACrash(t *testing.T) {
	dir := t.TempDir()
	disk := must(openStorage(Config{Dir: filepath.Join(dir, "raft")}.withDefaults(), func(error) {}, nil))
	if err := errors.Join(disk.SetUint64([]byte(currentTermKey), 1), disk.Close()); err != nil {
		t.Fatal(err)
	}
	r, terms, err := openAlone(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if <-terms; r.Stats().Written != 1 {
		t.Error("the first command did not run")
	}
}

func TestTakingOverTrustsTheWallClockOnlyForDowntime(t *testing.T) {
	last := store.Stamp{Clock: space.Instant(time.Hour), Wall: time.Now().UnixNano()}
	for name, test := range map[string]struct {
		caughtUp   bool
		wall, want time.Duration
	}{
		"after downtime":               {wall: 10 * time.Hour, want: 10 * time.Hour},
		"after downtime, a slow clock": {wall: -10 * time.Hour},
		"a follower with a fast clock": {caughtUp: true, wall: 10 * time.Hour},
	} {
		c := clock{wall: func() time.Time { return time.Unix(0, last.Wall).Add(test.wall) }, origin: time.Now(), current: test.caughtUp}
		c.observe(last)
		c.takeOver(last)
		if got := c.now().Clock.Sub(last.Clock); got < test.want || got > test.want+time.Minute {
			t.Errorf("%s: %v passed, not %v", name, got, test.want)
		}
	}
}

func FuzzBatch(f *testing.F) {
	req := &wire.Request{Seq: 1, Command: space.Command{Ops: []space.Op{space.WriteOp{Type: "A"}}}}
	f.Add(wire.Encode(req), uint(9))
	f.Fuzz(func(t *testing.T, encoded []byte, flip uint) {
		var b batch
		b.add(request{conn: 1, encoded: encoded})
		b.seal(1, store.Stamp{})
		_ = must(openBatch(b.data)).decodeRequests() // it may refuse them, but not panic
		b.data[flip/8%uint(len(b.data))] ^= 1 << (flip % 8)
		if _, err := openBatch(b.data); err == nil {
			t.Error("a flipped bit went unnoticed")
		}
	})
}
