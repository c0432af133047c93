package grid

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/internal/nap"
)

// A host keeps the log of each worker in a ring of pages, so that however much
// a worker prints, the space holds and writes only so much.
const (
	logPages     = 8
	logPageBytes = 16 << 10
	logLineBytes = 4 << 10
	logInterval  = 500 * time.Millisecond
	logLifetime  = 24 * time.Hour
)

// A LogLine is one line of a worker's log.
type LogLine struct {
	Time   time.Time `json:"time"`
	Worker string    `json:"worker"`
	Host   string    `json:"host"`
	// Level is "output" for what a program printed, or else a level of slog.
	Level string `json:"level"`
	Text  string `json:"text"`
}

type logPage struct {
	// Book tells one run of a host from another.
	Book, Host, Worker string
	// First is the number of lines before this page.
	First int64
	Lines []pageLine

	number, size int
	dirty        bool
}

type pageLine struct {
	Time        time.Time
	Level, Text string
}

func (logPage) EntryType() string { return "space.HostLog" }

func logsOf(names ...string) space.Template {
	return space.Match(logPage{}.EntryType(), space.In("worker", names...))
}

// A logbook gathers a host's logs, and stores them now and then.
type logbook struct {
	space    space.Space
	id, host string
	wake     chan struct{}

	mu sync.Mutex
	// pages holds each worker's last page, after any that are yet to be stored.
	pages map[string][]*logPage
}

func newLogbook(s space.Space, host string) *logbook {
	return &logbook{space: s, id: rand.Text(), host: host, wake: make(chan struct{}, 1), pages: map[string][]*logPage{}}
}

func (b *logbook) add(worker, level, text string) {
	text = strings.Clone(strings.ToValidUTF8(text[:min(len(text), logLineBytes)], "\uFFFD")) // it may be part of a whole reply
	b.mu.Lock()
	defer b.mu.Unlock()
	pages := b.pages[worker]
	if n := len(pages); n == 0 || pages[n-1].size >= logPageBytes {
		next := &logPage{Book: b.id, Host: b.host, Worker: worker}
		if n > 0 {
			next.number, next.First = pages[n-1].number+1, pages[n-1].First+int64(len(pages[n-1].Lines))
		}
		pages = append(pages[max(0, n+1-logPages):], next)
		b.pages[worker] = pages
	}
	const overhead = 40 // of a line's encoding
	last := pages[len(pages)-1]
	last.Lines, last.size, last.dirty = append(last.Lines, pageLine{time.Now(), level, text}), last.size+len(text)+overhead, true
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// keep stores what is added, until stop is called.
func (b *logbook) keep(ctx context.Context) (stop func()) {
	keeping, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for keeping.Err() == nil {
			select {
			case <-keeping.Done():
			case <-b.wake:
			}
			b.store(context.WithoutCancel(ctx))
			nap.For(keeping, logInterval)
		}
		b.store(context.WithoutCancel(ctx))
	}()
	return func() {
		cancel()
		<-done
	}
}

func (b *logbook) store(ctx context.Context) {
	var ops []space.Op
	b.mu.Lock()
	for worker, pages := range b.pages {
		for _, page := range pages {
			if page.dirty {
				put, _ := space.Put(fmt.Sprint(b.id, "/", space.Digest(worker)[:16], "/", page.number%logPages), page) // a page can be stored
				put.TTL, page.dirty = logLifetime, false
				ops = append(ops, put)
			}
		}
		b.pages[worker] = slices.Delete(pages, 0, len(pages)-1)
	}
	b.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for some := range slices.Chunk(ops, 100) {
		_, _ = space.Do(ctx, space.OnPlatform(b.space), some...) // a log must not hold up work
	}
}

// handler returns the slog.Handler that writes a worker's log.
func (b *logbook) handler(worker string) slog.Handler { return &bookHandler{book: b, worker: worker} }

type bookHandler struct {
	book                  *logbook
	worker, group, suffix string
}

func (h *bookHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h *bookHandler) Handle(_ context.Context, r slog.Record) error {
	text := r.Message + h.suffix
	r.Attrs(func(a slog.Attr) bool {
		text += h.format(a)
		return true
	})
	h.book.add(h.worker, strings.ToLower(r.Level.String()), text)
	return nil
}

func (h *bookHandler) format(a slog.Attr) string {
	if a.Key == "worker" { // each line has that already
		return ""
	}
	return " " + h.group + a.Key + "=" + a.Value.Resolve().String()
}

func (h *bookHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	for _, a := range attrs {
		with.suffix += h.format(a)
	}
	return &with
}

func (h *bookHandler) WithGroup(name string) slog.Handler {
	with := *h
	with.group += name + "."
	return &with
}

// Logs returns the latest lines of "deployment/worker", or of all of a
// deployment, oldest first. A host keeps about 128 KiB a worker, for a day.
func Logs(ctx context.Context, s space.Space, path string) ([]LogLine, error) {
	t, err := find(ctx, s, path)
	if err != nil {
		return nil, err
	}
	return readLogs(ctx, s, logsOf(t.all()...), map[string]int64{})
}

// FollowLogs calls show with what Logs returns, and then with later lines as
// they come, until ctx ends or show fails.
func FollowLogs(ctx context.Context, s space.Space, path string, show func([]LogLine) error) error {
	t, err := find(ctx, s, path)
	if err != nil {
		return err
	}
	pages, seen := logsOf(t.all()...), map[string]int64{}
	return space.OnChange(ctx, s, []space.Template{pages}, func() error {
		lines, err := readLogs(ctx, s, pages, seen)
		if err != nil {
			return err
		}
		return show(lines)
	})
}

// readLogs returns the lines past those that seen counts, and updates that.
func readLogs(ctx context.Context, s space.Space, t space.Template, seen map[string]int64) (lines []LogLine, _ error) {
	pages, err := space.ReadAll[logPage](ctx, s, t.Where[0])
	slices.SortFunc(pages, func(a, b space.Item[logPage]) int { return cmp.Compare(a.Value.First, b.Value.First) })
	for _, item := range pages {
		page := &item.Value
		ring := page.Book + page.Worker
		for i, line := range page.Lines {
			if number := page.First + int64(i); number >= seen[ring] {
				seen[ring] = number + 1
				lines = append(lines, LogLine{line.Time, page.Worker, page.Host, line.Level, line.Text})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b LogLine) int { return a.Time.Compare(b.Time) })
	return lines, err
}
