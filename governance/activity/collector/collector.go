// Package collector records what a service does, as activity.
//
// Its middleware makes a unit of each HTTP request, and its transport adds the
// calls that the request makes, and passes W3C trace context on. Units are
// stored in batches, in the background: recording never waits for the space,
// and what does not fit the buffer is dropped and counted. No body, header,
// path or query string is recorded unless the Config asks for it.
package collector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Config describes a collector. Only Service is needed.
type Config struct {
	// Service is the name under which requests are served.
	Service string
	// Origin's Host defaults to the machine's name.
	Origin activity.Origin
	// Off starts the collector switched off.
	Off bool

	// Operation names a request that is served. The default is the pattern of
	// its http.ServeMux route or, without one, its method alone,
	// since a path may hold an id or a secret.
	Operation func(*http.Request) string
	// Principal says on whose behalf a request is served.
	Principal func(*http.Request) string
	// Headers gives, by the name of a property, the request header to copy.
	Headers map[string]string
	// Extract may change a RequestReceived, as by adding properties or contexts,
	// before policies see it.
	Extract func(*http.Request, *activity.Activity)
	// Bodies is how many bytes of each served request and response to record.
	Bodies int
	// Policies, if set, are checked before each request is served, even while
	// the collector is off. A denial is answered with 403, a limit with 429, and
	// a policy that cannot be evaluated with 503.
	Policies *policy.Checker

	// A batch is stored when it has BatchSize units, or Interval after its
	// first. The defaults are 1000 and 500 ms.
	BatchSize int
	Interval  time.Duration
	// Buffer is about how many bytes may wait to be stored: by default 64 MiB.
	Buffer int
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// A Collector records activity in a space. It is safe for concurrent use.
type Collector struct {
	space  space.Space
	config Config
	off    atomic.Bool
	// wake tells the sender to look at the queue again.
	wake chan struct{}
	stop context.CancelFunc
	done chan struct{}

	mu     sync.Mutex
	queue  []activity.Unit
	bytes  int // of the queue, and of the batch being sent
	stats  Stats
	closed bool
	// queued and settled count units, and flushing is how many must settle at once.
	queued, settled, flushing int64
	progress                  chan struct{} // closed when settled rises
}

// Stats count a collector's activities.
type Stats struct {
	// Stored were confirmed by the space, and Waiting are yet to be.
	Stored, Waiting int64
	// Dropped did not fit the buffer, or were refused, or were sent to a space
	// that did not answer.
	Dropped int64
	// Err is the latest failure to store, or nil if the last batch was stored.
	Err error
}

// New starts a collector that stores in s, which may be an embedded node or a
// remote cluster. Its token needs write:Activity. Close it when done.
func New(s space.Space, config Config) *Collector {
	machine, _ := os.Hostname() // the name is only for display
	config.Origin.Host, config.Log = cmp.Or(config.Origin.Host, machine), cmp.Or(config.Log, slog.Default())
	config.BatchSize, config.Interval = cmp.Or(max(config.BatchSize, 0), 1000), cmp.Or(max(config.Interval, 0), 500*time.Millisecond)
	config.Buffer = cmp.Or(config.Buffer, 64<<20)
	ctx, stop := context.WithCancel(context.Background())
	c := &Collector{space: s, config: config, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{}), progress: make(chan struct{})}
	c.off.Store(config.Off)
	go c.send(ctx)
	return c
}

// SetEnabled switches recording on or off, for the units that begin later.
func (c *Collector) SetEnabled(on bool) { c.off.Store(!on) }

// Stats returns the counts so far.
func (c *Collector) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// Flush returns once the units that have ended are stored or dropped. If the
// last of them were dropped, it returns the cause.
func (c *Collector) Flush(ctx context.Context) error {
	c.mu.Lock()
	target := c.queued
	c.flushing = target
	for c.signal(); c.settled < target; c.mu.Lock() {
		progress := c.progress
		c.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), c.Stats().Err)
		}
	}
	defer c.mu.Unlock()
	return c.stats.Err
}

// Close flushes and stops the collector. What is left when ctx ends is dropped.
func (c *Collector) Close(ctx context.Context) error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	err := c.Flush(ctx)
	c.stop()
	<-c.done
	return err
}

func (c *Collector) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Collector) submit(u activity.Unit) {
	size, n := sizeOf(u.Activities), int64(len(u.Activities))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.bytes+size > c.config.Buffer {
		c.stats.Dropped += n
		return
	}
	c.queue, c.bytes, c.queued = append(c.queue, u), c.bytes+size, c.queued+1
	if c.stats.Waiting += n; len(c.queue) == 1 || c.isFull() {
		c.signal()
	}
}

// isFull reports whether a batch should go without waiting for the interval.
func (c *Collector) isFull() bool {
	return len(c.queue) >= c.config.BatchSize || c.bytes > c.config.Buffer/4 || c.flushing > c.settled
}

// sizeOf estimates the memory that activities hold.
func sizeOf(activities []activity.Activity) (size int) {
	const fixed = 700
	for i := range activities {
		a := &activities[i]
		size += fixed + len(a.Operation) + len(a.Principal) + len(a.Content) + len(a.Message) + len(a.VariableValue) + a.Other.Size()
		for name, value := range a.Properties {
			size += len(name) + len(value)
		}
	}
	return size
}
