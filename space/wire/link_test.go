package wire

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// stalledLink returns a link whose peer, the second result, has read nothing.
func stalledLink(t *testing.T) (link, peer *Link) {
	near, far := net.Pipe()
	link, peer = NewLink(near, time.Minute), NewLink(far, time.Minute)
	t.Cleanup(link.Close)
	t.Cleanup(peer.Close)
	link.backlog = 100
	link.SendFrames([]byte(Ping))
	synctest.Wait()
	return link, peer
}

// countInOrder receives responses until the link ends, and expects no gap.
func countInOrder(t *testing.T, link *Link) (n uint64) {
	for {
		var response Response
		if _, err := link.Receive(100, &response); err != nil {
			return n
		} else if n++; response.Seq != n {
			t.Fatalf("response %d came in place of %d", response.Seq, n)
		}
	}
}

func TestAPeerThatFallsBehindGetsWhatWasQueuedAndIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, peer := stalledLink(t)
		for seq := range uint64(1000) {
			link.Send(&Response{Seq: seq + 1})
		}
		if n := countInOrder(t, peer); n < 10 || n > 20 {
			t.Errorf("the peer got %d responses", n)
		}
	})
}

func TestFramesThatTheirSenderKeepsAreNotLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, peer := stalledLink(t)
		for seq := range uint64(1000) {
			link.SendFrames(AppendFrame(nil, &Response{Seq: seq + 1}))
		}
		link.Finish()
		if n := countInOrder(t, peer); n != 1000 {
			t.Errorf("the peer got %d responses", n)
		}
	})
}
