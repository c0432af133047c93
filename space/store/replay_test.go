package store

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

var (
	seeds    = flag.Uint64("seeds", 30, "how many seeds each property test tries")
	onlySeed = flag.Uint64("seed", 0, "the one seed to try")
)

func forSeeds(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := max(*onlySeed, 1); seed <= *seeds && *onlySeed == 0 || seed == *onlySeed; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) }) {
			return
		}
	}
}

// A logEntry is one request, as a replica sees it.
type logEntry struct {
	term    uint64
	stamp   Stamp
	conn    Conn
	request []byte
}

func (e logEntry) applyTo(t *testing.T, s *Store) {
	var req wire.Request
	data := slices.Clone(e.request)
	if err := wire.Decode(data, &req); err != nil {
		t.Fatal(err)
	}
	if e.term != s.Term() {
		s.Elect(e.term, e.stamp)
	}
	s.Advance(e.stamp)
	s.Apply(e.conn, &req)
	clear(data) // the store promises to keep no reference to it
}

// transcript returns the store's deliveries as text.
func transcript(s *Store) string {
	var text strings.Builder
	for _, d := range s.Deliveries() {
		fmt.Fprintf(&text, "%d %x\n", d.Conn, wire.Encode(&d.Response))
	}
	return text.String()
}

// randomLog has three clients send commands, repeat, interrupt and abandon them,
// lose their connections and live through elections. With some seeds one of them
// may only read, and has a small share.
func randomLog(t *testing.T, seed uint64) (log []logEntry) {
	s := New()
	g := newGenerator(seed, s)
	at, lastConn := logEntry{term: 1, stamp: Stamp{space.Instant(epoch), epoch}}, FirstConn(1)
	var clients [3]struct {
		conn    Conn
		session uint64
		digest  string
		last    wire.Request
	}
	if seed%3 == 0 {
		token, _ := space.Put(readerToken.Name, readerToken)
		quota, _ := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 20_000})
		for _, req := range []*wire.Request{{Kind: wire.Attach}, {Seq: 1, Command: commandOf(token, quota)}} {
			at.conn, at.request = lastConn, wire.Encode(req)
			log = append(log, at)
			at.applyTo(t, s)
		}
		clients[0].digest = readerToken.Digest
	}
	for len(log) < 400 {
		if elapsed := rarely(g, 10, g.span()/3, g.span()); elapsed > 0 {
			at.stamp = Stamp{at.stamp.Clock.Add(elapsed), at.stamp.Wall + int64(elapsed)}
		} else if g.IntN(150) == 0 {
			at.term++
			lastConn = FirstConn(at.term)
		}
		c := &clients[g.IntN(len(clients))]
		req := c.last
		switch n := g.IntN(40); {
		case s.byConn[c.conn] == nil || c.conn < FirstConn(at.term):
			lastConn++
			c.conn, req = lastConn, wire.Request{Kind: wire.Attach, Session: c.session, Digest: c.digest}
		case n < 4:
			req = wire.Request{Kind: oneOf(g, wire.Interrupt, wire.Abandon, wire.Abandon, wire.Abandon, wire.Detach, wire.Close), Seq: c.last.Seq}
		case n > 4 || req.Seq == 0:
			c.last = wire.Request{Seq: c.last.Seq + 1, Confirmed: []uint64{c.last.Seq}, Command: g.command()}
			req = c.last
		}
		at.conn, at.request = c.conn, wire.Encode(&req)
		log = append(log, at)
		at.applyTo(t, s)
		s.Deliveries()
		if attached := s.byConn[c.conn]; attached != nil {
			c.session = attached.id
		}
	}
	return log
}

func TestOneLogGivesOneStateWhereverItIsCut(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64) {
		straight, cut := New(), New()
		g := newGenerator(seed+1000, cut)
		var early *Snapshot
		var earlyBytes []byte
		for i, e := range randomLog(t, seed) {
			var said string
			if gap := e.stamp.Clock.Sub(cut.now.Clock); e.term == cut.Term() && gap > 0 { // a tick between batches
				back := time.Duration(g.Int64N(int64(gap)))
				cut.Advance(Stamp{e.stamp.Clock.Add(-back), e.stamp.Wall - int64(back)})
				said = transcript(cut)
			}
			// Only a leader answers queries, so only it builds their indexes.
			cut.Query(e.conn, &wire.Request{Command: space.Command{Ops: []space.Op{space.CountOp{Templates: g.templates(true)}}}})
			cut.Deliveries()
			if g.IntN(25) == 0 {
				cut = restored(t, saved(t, cut.Snapshot()))
				g.store = cut
			}
			e.applyTo(t, straight)
			e.applyTo(t, cut)
			if got, want := said+transcript(cut), transcript(straight); got != want {
				t.Fatalf("entry %d is answered with\n%s, and without cuts with\n%s", i, got, want)
			}
			if !maps.Equal(cut.shares, straight.shares) {
				t.Fatalf("after entry %d the shares are %v, and without cuts %v", i, cut.shares, straight.shares)
			}
			if i == 200 {
				early, earlyBytes = straight.Snapshot(), saved(t, cut.Snapshot())
			}
			checkAccounts(t, cut)
		}
		if !bytes.Equal(saved(t, straight.Snapshot()), saved(t, cut.Snapshot())) {
			t.Error("the final states differ")
		}
		if !bytes.Equal(saved(t, early), earlyBytes) {
			t.Error("a snapshot changed while the store went on")
		}
	})
}

func TestARefusedCommandLeavesNoTrace(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64) {
		plain, harassed := newDriver(t), newDriver(t)
		g := newGenerator(seed, plain.Store)
		for range 200 {
			doomed := g.command()
			doomed.Ops = append(append(doomed.Ops, g.command().Ops...), space.CheckOp{ID: 1 << 41})
			if _, _, refusal := harassed.run(harassed.byConn[harassed.conn], &doomed); refusal == nil {
				t.Fatalf("%+v was applied", doomed)
			}
			cmd, elapsed := g.command(), rarely(g, 10, g.span())
			for _, d := range []*driver{plain, harassed} {
				d.pass(elapsed)
				d.submit(cmd)
			}
		}
		if !bytes.Equal(saved(t, plain.Snapshot()), saved(t, harassed.Snapshot())) {
			t.Error("refused commands changed the state")
		}
	})
}

func TestRestoreRefusesWhatItCannotRead(t *testing.T) {
	d := newDriver(t)
	d.do(space.WriteOp{Type: "Job", Key: "k"})
	whole := saved(t, d.Snapshot())
	for n := range whole {
		if _, err := Restore(bytes.NewReader(whole[:n])); err == nil {
			t.Errorf("the first %d of %d bytes were restored", n, len(whole))
		}
	}
	whole[len(wire.Ping)] = SnapshotVersion + 1
	if _, err := Restore(bytes.NewReader(whole)); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("a later format gives %v", err)
	}
}

// FuzzApply checks that no command that a node would log stops the store, or
// leaves a state that does not survive a snapshot.
func FuzzApply(f *testing.F) {
	d := newDriver(f)
	g := newGenerator(7, d.Store)
	for range 60 {
		cmd := g.command()
		d.submit(cmd)
		f.Add(wire.Encode(&wire.Request{Command: cmd}))
	}
	start := saved(f, d.Snapshot())
	f.Fuzz(func(t *testing.T, data []byte) {
		var req wire.Request
		if wire.Decode(data, &req) != nil || req.Command.Validate() != nil {
			return
		}
		d := &driver{restored(t, start), t, d.conn, d.seq}
		d.submit(req.Command)
		d.pass(time.Minute)
		checkAccounts(t, d.Store)
		if state := saved(t, d.Snapshot()); !bytes.Equal(state, saved(t, restored(t, state).Snapshot())) {
			t.Error("the state changes when it is restored")
		}
	})
}
