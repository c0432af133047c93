// Package spacetest provides an in-memory space for tests. It runs the same
// state machine as a node, with no disk, network or election.
package spacetest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A Space is an in-memory space.Space, used with every right.
type Space struct {
	space.Space

	mu       sync.Mutex
	store    *store.Store
	start    time.Time
	skipped  time.Duration
	timer    *time.Timer // nil if the clock is frozen
	lastConn store.Conn
	lastSeq  uint64
	calls    map[uint64]call
	blocked  *sync.Cond
}

type call struct {
	conn   store.Conn
	answer chan wire.Response
}

// New returns a space whose clock moves only with Advance.
func New() *Space {
	s := &Space{store: store.New(), start: time.Now(), lastConn: store.FirstConn(1), calls: map[uint64]call{}}
	s.blocked = sync.NewCond(&s.mu)
	s.store.Elect(1, s.stamp())
	s.Space = s.connect("")
	return s
}

// NewLive returns a space whose clock also follows package time, and so a
// testing/synctest bubble's. It stops with the test.
func NewLive(t testing.TB) *Space {
	s := New()
	s.timer = time.AfterFunc(space.Forever, func() { s.Advance(0) })
	t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timer.Stop()
		s.skipped, s.timer = s.elapsed(), nil
	})
	return s
}

// Advance moves the clock forward, and applies what falls due.
func (s *Space) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skipped += d
	s.store.Advance(s.stamp())
	s.deliver()
}

// Reload replaces the space with what a snapshot of it restores, as a node's
// restart does. Callers stay connected.
func (s *Space) Reload(t testing.TB) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var saved bytes.Buffer
	if err := s.store.Snapshot().Save(&saved); err != nil {
		t.Fatalf("saving a snapshot: %v", err)
	}
	restored, err := store.Restore(&saved)
	if err != nil {
		t.Fatalf("restoring a snapshot: %v", err)
	}
	s.store = restored
}

// Now returns the space's wall time.
func (s *Space) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.start.Add(s.elapsed())
}

// AwaitBlocked returns once at least n calls are waiting for a match.
func (s *Space) AwaitBlocked(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.calls) < n {
		s.blocked.Wait()
	}
}

// WithToken stores a token, and returns the space as its holder sees it.
func (s *Space) WithToken(t testing.TB, token space.Token) space.Space {
	t.Helper()
	token.Digest = space.Digest(rand.Text())
	put, err := space.Put(token.Name, token)
	if err == nil {
		_, err = space.Do(t.Context(), space.OnPlatform(s), put)
	}
	if err != nil {
		t.Fatalf("storing token %s: %v", token.Name, err)
	}
	return s.connect(token.Digest)
}

func (s *Space) elapsed() time.Duration {
	if s.timer == nil {
		return s.skipped
	}
	return s.skipped + time.Since(s.start)
}

func (s *Space) stamp() store.Stamp {
	now := s.start.UnixNano() + int64(s.elapsed())
	return store.Stamp{Clock: space.Instant(now), Wall: now}
}

func (s *Space) connect(digest string) space.Space {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastConn++
	conn := s.lastConn
	s.apply(conn, &wire.Request{Kind: wire.Attach, Digest: digest})
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		return s.do(ctx, conn, digest, cmd)
	})
}

func (s *Space) do(ctx context.Context, conn store.Conn, digest string, cmd space.Command) (space.Reply, error) {
	if err := cmp.Or(ctx.Err(), cmd.Validate()); err != nil {
		return space.Reply{}, err
	}
	var req wire.Request // as a node would receive it
	if encoded := wire.Encode(&wire.Request{Command: cmd}); len(encoded) > space.MaxCommandSize {
		return space.Reply{}, space.ErrTooLarge.Errorf("a command of %d bytes is over the limit of 16 MiB", len(encoded))
	} else if err := wire.Decode(encoded, &req); err != nil {
		return space.Reply{}, err
	}
	answer := make(chan wire.Response, 1)
	s.mu.Lock()
	if digest != "" && !s.store.Knows(digest) {
		s.mu.Unlock()
		return space.Reply{}, store.ErrUnknownToken()
	}
	s.lastSeq++
	seq := s.lastSeq
	s.calls[seq] = call{conn, answer}
	req.Seq = seq
	s.apply(conn, &req)
	s.mu.Unlock()

	defer context.AfterFunc(ctx, func() { s.send(conn, &wire.Request{Kind: wire.Interrupt, Seq: seq}) })()
	response := <-answer
	s.send(conn, &wire.Request{Kind: wire.Interrupt, Confirmed: []uint64{seq}})
	if response.Err != nil {
		return space.Reply{}, response.Err
	} else if ctx.Err() != nil && cmd.Wait > 0 && len(cmd.Ops) == 1 && len(response.Reply.Last().Entries) == 0 {
		return space.Reply{}, ctx.Err()
	}
	return response.Reply, nil
}

func (s *Space) send(conn store.Conn, req *wire.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(conn, req)
}

func (s *Space) apply(conn store.Conn, req *wire.Request) {
	s.store.Advance(s.stamp())
	s.store.Apply(conn, req)
	s.deliver()
}

func (s *Space) deliver() {
	for _, d := range s.store.Deliveries() {
		if d.Seq != 0 {
			s.answer(d.Seq, d.Response)
			continue
		}
		for seq, c := range s.calls {
			if c.conn == d.Conn && d.Err != nil { // its token is revoked
				s.answer(seq, d.Response)
			}
		}
	}
	s.blocked.Broadcast()
	if at, ok := s.store.NextDeadline(); ok && s.timer != nil {
		s.timer.Reset(at.Sub(s.stamp().Clock))
	}
}

func (s *Space) answer(seq uint64, response wire.Response) {
	s.calls[seq].answer <- response
	delete(s.calls, seq)
}
