package console

import (
	"slices"
	"sync"
	"time"
)

const (
	meterStep   = time.Second
	meterMemory = 5 * time.Minute
)

// meters turn counters into rates. They are read only as pages are drawn, so a
// console that nobody has open costs nothing.
type meters struct {
	mu       sync.Mutex
	readings map[string][]reading
}

type reading struct {
	at    time.Time
	total int64
}

// rates notes a counter's value, and returns its recent rates a second, with
// the time in Unix milliseconds as X.
func (m *meters) rates(name string, total int64, now time.Time) (rates []point) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stale := func(r reading) bool { return now.Sub(r.at) > meterMemory }
	if m.readings == nil {
		m.readings = map[string][]reading{}
	}
	for other, readings := range m.readings {
		if stale(readings[len(readings)-1]) {
			delete(m.readings, other)
		}
	}
	readings := slices.DeleteFunc(m.readings[name], stale)
	if len(readings) == 0 || now.Sub(readings[len(readings)-1].at) >= meterStep {
		readings = append(readings, reading{now, total})
	}
	m.readings[name] = readings
	for i, r := range readings[1:] {
		before := readings[i]
		rates = append(rates, point{float64(r.at.UnixMilli()), float64(max(r.total-before.total, 0)) / r.at.Sub(before.at).Seconds()})
	}
	return rates
}

func latest(rates []point) int64 {
	if len(rates) == 0 {
		return 0
	}
	return int64(rates[len(rates)-1].Y + 0.5)
}
