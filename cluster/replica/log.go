package replica

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/tuplegrid/tuplegrid/cluster/internal/quiet"
)

func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(logSink{quiet.New(log.With("part", "raft"))})
	return logger
}

type logSink struct{ log *quiet.Log }

// Accept makes warnings of raft's errors, which it retries. Its own warnings are
// the routine of elections, but for a leader's loss of its majority.
func (s logSink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if from >= hclog.Error || strings.Contains(message, "quorum") {
		level = slog.LevelWarn
	}
	attributes := make([]any, len(args))
	for i, arg := range args {
		if attributes[i] = arg; i%2 == 1 {
			attributes[i] = logValue{arg}
		}
	}
	s.log.Log(level, message, attributes...)
}

// A logValue is formatted only if it is logged.
type logValue struct{ value any }

func (v logValue) LogValue() slog.Value {
	if format, ok := v.value.(hclog.Format); ok {
		return slog.StringValue(fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...))
	}
	return slog.StringValue(fmt.Sprint(v.value))
}
