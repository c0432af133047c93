package space

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration is time.ParseDuration with a leading number of days allowed, as
// in 30d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0"
	}
	n, daysErr := strconv.ParseUint(days, 10, 16)
	d, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || d > math.MaxInt64-time.Duration(n)*day {
		return 0, ErrInvalid.Errorf("%.40q is not a duration such as 500ms, 30s, 24h or 7d", text)
	}
	return time.Duration(n)*day + d, nil
}

// A Duration is a time.Duration that JSON shows as text, such as "1m30s". In an
// entry it is a number of nanoseconds, like any other.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
