package client

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A call is a request that has not been answered.
type call struct {
	// request is kept without its command, which is in frames.
	request wire.Request
	frames  []byte
	coder   wire.Coder
	answer  chan wire.Response // nil if nobody waits for it
	logged  bool
	sent    bool
	// since is when it began to wait for a leader.
	since time.Time
}

func (c *Client) newCall() *call {
	if spare, ok := c.spareCalls.Get().(*call); ok {
		return spare
	}
	return &call{answer: make(chan wire.Response, 1)}
}

// recycle frees a call whose answer has been received. It drops a large one,
// whose memory small calls would otherwise keep in use for ever.
func (c *Client) recycle(done *call) {
	const maxKept = 1 << 20
	if cap(done.frames) <= maxKept {
		*done = call{request: wire.Request{Confirmed: done.request.Confirmed[:0]}, frames: done.frames[:0], answer: done.answer}
		c.spareCalls.Put(done)
	}
}

func (c *call) addFrame(req *wire.Request) { c.frames = c.coder.AppendFrame(c.frames, req) }
