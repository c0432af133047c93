// Package quiet keeps a lasting fault from flooding the log.
package quiet

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const interval = 30 * time.Second

// A Log passes each message on at most twice a minute, and its repeats at debug
// level.
type Log struct {
	to    *slog.Logger
	mu    sync.Mutex
	since time.Time
	seen  map[string]bool
}

// New returns a Log that writes to another.
func New(to *slog.Logger) *Log { return &Log{to: to, seen: map[string]bool{}} }

// Log logs a message, with attributes as slog takes them.
func (l *Log) Log(level slog.Level, message string, attributes ...any) {
	if level > slog.LevelDebug && l.isRepeat(message) {
		level = slog.LevelDebug
	}
	l.to.Log(context.Background(), level, message, attributes...)
}

func (l *Log) isRepeat(message string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > interval {
		l.since = time.Now()
		clear(l.seen)
	}
	repeat := l.seen[message]
	l.seen[message] = true
	return repeat
}
