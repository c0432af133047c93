package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

// Every duration is one that the test waits out, or one that it never reaches,
// so that a busy machine changes no outcome.
const (
	brief = 15 * time.Millisecond
	long  = time.Hour
)

// A subject is a space under test.
type subject struct {
	// dial returns a new client.
	dial func(t *testing.T) space.Space
	// interrupt stops the leader, and starts it again from what it stored.
	interrupt func()
}

func inMemory(t *testing.T) subject {
	s := spacetest.NewLive(t)
	return subject{func(*testing.T) space.Space { return s }, func() { s.Reload(t) }}
}

func onNodes(t *testing.T, n int) subject {
	configs, nodes := make([]cluster.Config, n), make([]*cluster.Node, n)
	for i := range nodes {
		if configs[i].Dir = t.TempDir(); i > 0 {
			configs[i].Join = nodes[0].URL()
		}
		nodes[i] = clustertest.Start(t, configs[i])
		configs[i].Listen = nodes[i].Address()
	}
	clustertest.Await(t, "all nodes to vote", func() bool {
		members, err := nodes[0].Members(t.Context())
		voters := 0
		for _, m := range members {
			if m.Role == "leader" || m.Role == "follower" {
				voters++
			}
		}
		return err == nil && voters == n
	})
	url := nodes[n-1].URL()
	return subject{
		dial: func(t *testing.T) space.Space { return clustertest.Dial(t, url) },
		interrupt: func() {
			leader := clustertest.Dial(t, url).URL().Addresses[0]
			i := slices.IndexFunc(nodes, func(node *cluster.Node) bool { return node.Address() == leader })
			if err := nodes[i].Close(); err != nil {
				t.Errorf("stopping the leader: %v", err)
			}
			if n > 1 {
				clustertest.Dial(t, url) // returns once another node leads
			}
			nodes[i] = clustertest.Start(t, configs[i])
		},
	}
}

// A rule is one thing that a space must do.
type rule struct {
	number int // in the JavaSpaces list; 0 for what goes beyond it
	name   string
	test   func(w *world)
}

var javaSpacesRules = slices.Concat(matchingRules, waitingRules, transactionRules, leaseRules, notifyRules, batchRules)

func TestEveryRuleIsCovered(t *testing.T) {
	for i, r := range javaSpacesRules {
		if r.number != i+1 {
			t.Fatalf("rule %d is missing", i+1)
		}
	}
	if len(javaSpacesRules) != 60 {
		t.Errorf("there are %d rules, not 60", len(javaSpacesRules))
	}
}

func TestConformance(t *testing.T) {
	for name, start := range map[string]func(*testing.T) subject{
		"spacetest":   inMemory,
		"one node":    func(t *testing.T) subject { return onNodes(t, 1) },
		"three nodes": func(t *testing.T) subject { return onNodes(t, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			under := start(t)
			s := under.dial(t)
			if err := space.Declare(t.Context(), s, space.Type{Name: "RushTask", Extends: "Task"}); err != nil {
				t.Fatal(err)
			}
			for _, r := range slices.Concat(javaSpacesRules, workQueueRules) {
				if r.number > 0 {
					r.name = fmt.Sprint(r.number, " ", r.name)
				}
				t.Run(r.name, func(t *testing.T) {
					ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
					defer cancel()
					w := &world{t, ctx, s, under}
					w.do(space.ClearOp{Templates: []space.Template{{}}, Status: space.AnyStatus})
					r.test(w)
				})
			}
		})
	}
}

// A world is a space, or a transaction in one, whose methods fail the test at
// any surprise. Most rules need only entries of type Task with a number n.
type world struct {
	*testing.T
	ctx context.Context
	space.Space
	subject
}

type Task struct{ N int }

var tasks = space.Match("Task")

func task(n int) space.WriteOp {
	return space.WriteOp{Type: "Task", Fields: space.NewFields(space.F("n", n))}
}

func leased(n int, ttl time.Duration) space.WriteOp {
	op := task(n)
	op.TTL = ttl
	return op
}

func numbered(n int) space.Template { return space.Match("Task", space.Eq("n", n)) }

func read(t space.Template) space.ReadOp { return space.ReadOp{Search: space.Find(t, 1000)} }
func take(t space.Template) space.TakeOp { return space.TakeOp{Search: space.Find(t, 1)} }

func claim(t space.Template) space.ClaimOp {
	return space.ClaimOp{Search: space.Find(t, 1), Lease: long}
}

func takeIfExists(t space.Template) space.TakeOp {
	op := take(t)
	op.IfExists = true
	return op
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) assert(ok bool, got ...any) {
	w.Helper()
	if !ok {
		w.Fatalf("unexpected: %+v", got)
	}
}

func (w *world) is(err error, want space.Code) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("the error is %v, want %q", err, want)
	}
}

func (w *world) do(ops ...space.Op) space.Result {
	w.Helper()
	reply, err := space.Do(w.ctx, w.Space, ops...)
	w.check(err)
	return reply.Last()
}

func (w *world) refuses(want space.Code, ops ...space.Op) {
	w.Helper()
	_, err := space.Do(w.ctx, w.Space, ops...)
	w.is(err, want)
}

func (w *world) are(entries []space.Entry, want ...int) {
	w.Helper()
	var got []int
	for _, e := range entries {
		got = append(got, int(e.Fields.Get("n").Int()))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("found the entries %v, want %v", got, want)
	}
}

// finds applies a search that is to return the entries with these numbers.
func (w *world) finds(op space.Op, want ...int) []space.Entry {
	w.Helper()
	return w.findsWithin(0, op, want...)
}

func (w *world) findsWithin(wait time.Duration, op space.Op, want ...int) []space.Entry {
	w.Helper()
	reply, err := w.Do(w.ctx, space.Command{Ops: []space.Op{op}, Wait: wait})
	w.check(err)
	w.are(reply.Last().Entries, want...)
	return reply.Last().Entries
}

func (w *world) clock() space.Instant {
	reply, err := space.Do(w.ctx, w.Space, space.TickOp{})
	w.check(err)
	return reply.Clock
}

// outlast returns once a brief lease that began before the call has ended.
func (w *world) outlast() {
	for end := w.clock().Add(brief); w.clock() < end; {
		time.Sleep(brief)
	}
}

// another returns the world of a new client.
func (w *world) another() *world { return &world{w.T, w.ctx, w.dial(w.T), w.subject} }

// A transaction is a world that can be ended.
type transaction struct {
	*world
	id      space.Txn
	outside *world
}

func (w *world) begin() transaction {
	txn, err := space.Begin(w.ctx, w.Space, long)
	w.check(err)
	w.Cleanup(func() { _ = txn.Abort(context.Background()) }) // unless the rule has ended it
	return transaction{&world{w.T, w.ctx, txn, w.subject}, txn.ID, w}
}

func (t transaction) commit() { t.outside.do(space.CommitOp{Txn: t.id}) }
func (t transaction) abort()  { t.outside.do(space.AbortOp{Txn: t.id}) }

// eitherEnd runs a test in which a transaction commits, and one where it aborts.
func eitherEnd(test func(w *world, end func(transaction))) func(*world) {
	return func(w *world) {
		test(w, transaction.commit)
		test(w, transaction.abort)
	}
}

// A blockedCall is a search that the space has made wait.
type blockedCall struct {
	w     *world
	done  chan struct{}
	reply space.Reply
	err   error
}

// blocks starts a search, and returns once it is waiting.
func (w *world) blocks(op space.Op) *blockedCall {
	w.Helper()
	waiting := func() int64 { return w.do(space.StatsOp{}).Stats.Waiting }
	call, before := &blockedCall{w: w, done: make(chan struct{})}, waiting()
	go func() {
		defer close(call.done)
		call.reply, call.err = w.Do(w.ctx, space.Command{Ops: []space.Op{op}, Wait: long})
	}()
	for waiting() <= before {
		select {
		case <-call.done:
			w.Fatalf("the call did not wait, and returned %v, %v", call.reply, call.err)
		case <-time.After(time.Millisecond):
		}
	}
	return call
}

func (c *blockedCall) returns(want ...int) {
	c.w.Helper()
	<-c.done
	c.w.check(c.err)
	c.w.are(c.reply.Last().Entries, want...)
}

// A listener is a subscription.
type listener struct {
	w    *world
	name string
	*space.Watcher
}

func (w *world) listen(on space.ChangeKind, templates ...space.Template) listener {
	name := fmt.Sprint("listener/", w.clock())
	watcher, err := space.Watch(w.ctx, w.Space, space.SubscribeOp{Name: name, Templates: templates, On: on, Lease: long})
	w.check(err)
	w.Cleanup(func() { _ = watcher.Close(context.Background()) }) // unless it has ended with a transaction
	return listener{w, name, watcher}
}

// hears checks which entries the changes since the last call concern.
func (l listener) hears(want ...int) []space.Entry {
	l.w.Helper()
	changes, err := l.Next(l.w.ctx, 0)
	l.w.check(err)
	l.w.are(changes, want...)
	return changes
}

func (l listener) hasEnded(outside *world) {
	outside.Helper()
	outside.refuses(space.ErrNotFound, read(space.Template{Queue: l.name}))
}
