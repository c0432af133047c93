package analytics

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pbnjay/memory"
	"golang.org/x/sync/semaphore"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/space"
)

// ErrNoSQL reports a program that was built without DuckDB.
var ErrNoSQL error = space.ErrInvalid.Errorf("this build has no SQL engine: build `space` with cgo (CGO_ENABLED=1 and a C compiler); " +
	"a program of your own also imports github.com/tuplegrid/tuplegrid/governance/analytics/duckdb")

// Available reports whether this program can run SQL.
func Available() bool { return child.Linked }

const (
	defaultMemory = 1 << 30
	minMemory     = 64 << 20
	// maxChildren bounds the processes that an engine runs at a time.
	maxChildren = 8
)

// Limits bound one query, or one run of a script. Zero is the default.
type Limits struct {
	Timeout time.Duration `space:",omitempty"`
	// Memory is in bytes. The default is 1 GiB, or half the engine's budget if
	// that is less.
	Memory int64 `space:",omitempty"`
}

// ParseLimits reads a duration such as 30s and a size such as 512MiB. Either may
// be empty.
func ParseLimits(timeout, size string) (limits Limits, err error) {
	if limits.Timeout, err = space.ParseDuration(cmp.Or(timeout, "0")); err != nil {
		return Limits{}, err
	}
	bytes, err := humanize.ParseBytes(cmp.Or(size, "0"))
	if err != nil {
		return Limits{}, space.ErrInvalid.Errorf("%.40q is not a size such as 512MiB or 2GiB", size)
	}
	limits.Memory = int64(bytes)
	return limits, nil
}

// Texts returns the limits as ParseLimits reads them.
func (l Limits) Texts() (timeout, size string) {
	if l.Timeout != 0 {
		timeout = l.Timeout.String()
	}
	if l.Memory%(1<<20) != 0 {
		size = strconv.FormatInt(l.Memory, 10)
	} else if l.Memory != 0 {
		size = strconv.FormatInt(l.Memory>>20, 10) + "MiB"
	}
	return timeout, size
}

func (l Limits) check(maxTimeout time.Duration) error {
	if l.Timeout < 0 || l.Timeout > maxTimeout {
		return space.ErrInvalid.Errorf("the time limit must be at most %s, and positive, not %s", maxTimeout, l.Timeout)
	} else if l.Memory != 0 && l.Memory < minMemory {
		return space.ErrInvalid.Errorf("the memory limit must be at least %s", sizeText(minMemory))
	}
	return nil
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// An Engine runs SQL on this machine. Its children together get a budget of a
// quarter of the machine's memory, and wait for their share in turn. It is safe
// for concurrent use.
type Engine struct {
	dir      string
	budget   int64
	shares   *semaphore.Weighted
	segments segmentCache
}

// NewEngine returns an engine that keeps its temporary files in a folder named
// sql within dir, which it empties. No other engine may be using that folder.
func NewEngine(dir string) *Engine {
	e := &Engine{dir: filepath.Join(dir, "sql"), budget: max(int64(memory.TotalMemory()/4), 4*minMemory)}
	e.shares = semaphore.NewWeighted(e.budget)
	e.segments = segmentCache{dir: filepath.Join(e.dir, "segments"), written: map[string]time.Time{}}
	_ = os.RemoveAll(e.dir) // what stays is never read
	return e
}

// A spool is the folder of one job, with the job's share of the engine.
type spool struct {
	dir    string
	memory int64
	// release gives the share back. It may be called more than once.
	release func()
}

// newSpool waits for a share of the engine. The caller closes the spool.
func (e *Engine) newSpool(ctx context.Context, limits Limits) (*spool, error) {
	limit := cmp.Or(limits.Memory, min(defaultMemory, e.budget/2))
	if !Available() {
		return nil, ErrNoSQL
	} else if limit > e.budget {
		return nil, space.ErrTooLarge.Errorf("the memory limit can be at most %s on this machine", sizeText(e.budget))
	} else if err := os.MkdirAll(e.segments.dir, 0o700); err != nil {
		return nil, err
	}
	share := max(limit, e.budget/maxChildren)
	if err := e.shares.Acquire(ctx, share); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { e.shares.Release(share) })
	dir, err := os.MkdirTemp(e.dir, "spool")
	if err != nil {
		release()
		return nil, err
	}
	return &spool{dir: dir, memory: limit, release: release}, nil
}

func (sp *spool) path(name string) string { return filepath.Join(sp.dir, name) }

func (sp *spool) close() {
	sp.release()
	_ = os.RemoveAll(sp.dir) // what is left goes at the next start
}

// withTimeLimit runs f, and names the limit if that is what ended it.
func withTimeLimit(ctx context.Context, limit time.Duration, f func(context.Context) error) error {
	tooLong := space.ErrTooLarge.Errorf("the SQL was stopped at its time limit of %s; narrow it, or raise the timeout", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, tooLong)
	defer cancel()
	err := f(ctx)
	if err != nil && errors.Is(context.Cause(ctx), tooLong) {
		return tooLong
	}
	return err
}
