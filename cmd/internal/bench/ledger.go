package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const payloadSize = 200

// A Payload is 200 bytes: an 8-byte id, the number of hops made, and noise.
type Payload []byte

// NewPayload returns a payload that has made no hops.
func NewPayload(id uint64) Payload {
	p := make(Payload, payloadSize)
	binary.BigEndian.PutUint64(p, id)
	for i := 16; i < len(p); i += 8 {
		binary.BigEndian.PutUint64(p[i:], rand.Uint64())
	}
	return p
}

// ID returns the payload's id.
func (p Payload) ID() uint64 { return binary.BigEndian.Uint64(p) }

// Hops returns how many times the payload has been advanced.
func (p Payload) Hops() int { return int(p[8]) }

// Advanced is the work that a stage's worker does, in the client. It changes p.
func (p Payload) Advanced() Payload {
	p[8]++
	return p
}

// A Result is what a run measured.
type Result struct {
	Workload  string  `json:"workload"`
	N         int     `json:"n"`
	PerSecond float64 `json:"per_s"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	// Samples finished during the measurement, and Verified in the whole run.
	Samples  int `json:"samples"`
	Verified int `json:"verified"`
}

// A ledger checks that each payload comes back exactly once, and keeps the
// latencies of those that do so between from and to.
type ledger struct {
	from, to time.Time

	mu        sync.Mutex
	issued    uint64
	out       map[uint64]time.Time
	latencies []time.Duration
}

func newLedger(load Load) *ledger {
	from := time.Now().Add(load.Warmup)
	return &ledger{from: from, to: from.Add(load.Measure), out: map[uint64]time.Time{}}
}

func (l *ledger) running() bool { return time.Now().Before(l.to) }

func (l *ledger) issue() Payload {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued++
	l.out[l.issued] = time.Now()
	return NewPayload(l.issued)
}

// settle records p's return, timed from began or, if that is zero, its issue.
func (l *ledger) settle(p Payload, hops int, began time.Time) error {
	now := time.Now()
	if len(p) != payloadSize || p.Hops() != hops {
		return fmt.Errorf("want %d bytes and %d hops, got %x", payloadSize, hops, p)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	issued, ok := l.out[p.ID()]
	if !ok {
		return fmt.Errorf("entry %d came back twice or was never written", p.ID())
	}
	if delete(l.out, p.ID()); began.IsZero() {
		began = issued
	}
	if now.After(l.from) && now.Before(l.to) {
		l.latencies = append(l.latencies, now.Sub(began))
	}
	return nil
}

func (l *ledger) result(workload string, load Load) (Result, error) {
	n := len(l.latencies)
	if len(l.out) != 0 {
		return Result{}, fmt.Errorf("%d entries never came back", len(l.out))
	} else if n == 0 {
		return Result{}, errors.New("nothing finished during the measurement")
	}
	slices.Sort(l.latencies)
	milliseconds := func(quantile float64) float64 { // by nearest rank
		return float64(l.latencies[int(math.Ceil(quantile*float64(n)))-1].Microseconds()) / 1000
	}
	return Result{
		Workload: workload, N: load.N, PerSecond: math.Round(10*float64(n)/load.Measure.Seconds()) / 10,
		P50: milliseconds(.5), P99: milliseconds(.99), Samples: n, Verified: int(l.issued),
	}, nil
}
