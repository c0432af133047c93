package replica

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

type plainNetwork struct{ net.Listener }

func (plainNetwork) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func TestAFailedLeaderIsReplacedBeforeItIsClosed(t *testing.T) {
	terms := make(chan *Term, 16)
	var (
		last    *Replica
		members []Member
	)
	for _, id := range []string{"a", "b", "c"} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		last = must(Open(Config{
			Dir: filepath.Join(t.TempDir(), "raft"), ID: id, Network: plainNetwork{listener}, SnapshotBytes: 1 << 20,
			Genesis: space.Command{Ops: []space.Op{space.TickOp{}}}, Lead: func(t *Term) { terms <- t },
		}))
		defer last.Close()
		members = append(members, Member{ID: id, Address: listener.Addr().String(), Voter: true})
	}
	if err := last.Found(members...); err != nil {
		t.Fatal(err)
	}
	(<-terms).replica.Fail(errors.New("the disk failed"))
	select {
	case <-terms:
	case <-time.After(20 * time.Second):
		t.Error("no other node came to lead")
	}
}
