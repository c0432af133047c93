package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/internal/nap"
)

// Defaults for the options that are left zero.
const (
	DefaultAttempts = 5
	DefaultBackoff  = time.Second
	DefaultTimeout  = 10 * time.Minute
	DefaultBatch    = 100
	DefaultGrace    = 10 * time.Second

	maxBackoff = time.Hour
	// pause is how long a worker waits when the space is full or out of reach.
	pause = 250 * time.Millisecond
)

// Options say how a worker runs. The zero value has the defaults.
type Options struct {
	// Attempts is how many times an entry is tried before it is dead.
	Attempts int `space:",omitempty"`
	// Backoff is the wait after the first failure. It doubles with each
	// further one, up to an hour.
	Backoff time.Duration `space:",omitempty"`
	// Timeout limits one attempt.
	Timeout time.Duration `space:",omitempty"`
	// Lease is how soon another takes over if this worker dies. Claims are
	// renewed, so it does not limit an attempt.
	Lease time.Duration `space:",omitempty"`
	// Batch is the most entries to claim at once. Slow work is claimed singly.
	Batch int `space:",omitempty"`
	// Limit caps the entries in progress under this name, over the cluster.
	Limit int `space:",omitempty"`
	// Grace is how long an attempt may go on once the worker is told to stop.
	Grace time.Duration `space:",omitempty"`
}

// A WorkFunc appends to ops those that settle a job: first its CompleteOp or
// AdvanceOp, then whatever is to happen with it.
type WorkFunc func(ctx context.Context, job *Job, ops []space.Op) ([]space.Op, error)

// A Worker works on the entries that match its templates, one at a time.
type Worker struct {
	Name string
	Take []space.Template
	Work WorkFunc
	Options
	// Log hears of failed attempts. It may be nil.
	Log *slog.Logger
	// Observe, if set, hears how many attempts have just succeeded and failed.
	Observe func(done, failed int)

	// Those that follow are set by Spec.Build.
	newFeed func() feed
	secrets *secrets
	cleanUp func()
}

// A feed commits the outcomes of the last jobs, and waits for up to size more.
type feed func(ctx context.Context, s space.Space, done *outcomes, size int) ([]Job, error)

// Run works until ctx ends, then settles or releases what it holds and returns
// nil. It outlasts outages, but returns a refusal to claim, such as ErrDenied.
// Several goroutines may run one Worker.
func (w *Worker) Run(ctx context.Context, s space.Space) error {
	var done outcomes
	next := w.claimMatches
	if w.newFeed != nil {
		next = w.newFeed()
	}
	if w.cleanUp != nil {
		defer w.cleanUp()
	}
	defer w.flush(ctx, s, &done)
	for size := 1; ctx.Err() == nil; {
		switch jobs, err := next(ctx, s, &done, size); {
		case err == nil:
			done, size = w.work(ctx, s, jobs, size)
		case ctx.Err() != nil:
		case errors.Is(err, space.ErrUnavailable), errors.Is(err, space.ErrFull):
			// If the outcomes did arrive, they are next refused as lost claims.
			nap.For(ctx, pause)
		default:
			return err
		}
	}
	return nil
}

func (w *Worker) claim(templates []space.Template, size int) space.ClaimOp {
	return space.ClaimOp{
		Search: space.Search{Templates: templates, Max: size},
		Worker: w.Name, Lease: w.Lease, Attempts: cmp.Or(w.Attempts, DefaultAttempts), Limit: w.Limit,
	}
}

// claimMatches is the usual feed. A whole turn costs it one command.
func (w *Worker) claimMatches(ctx context.Context, s space.Space, done *outcomes, size int) ([]Job, error) {
	reply, err := w.commit(ctx, s, done, space.Forever, w.claim(w.Take, size))
	if err != nil {
		return nil, err
	}
	entries := reply.Last().Entries
	jobs := make([]Job, len(entries))
	for i := range entries {
		jobs[i].Entry, jobs[i].claimed = &entries[i], reply.Clock
	}
	return jobs, nil
}

var discard = slog.New(slog.DiscardHandler)

func (w *Worker) log() *slog.Logger { return cmp.Or(w.Log, discard) }

// failure returns the operations that end a job as a failed attempt.
func (w *Worker) failure(job *Job, err error) []space.Op {
	message := w.secrets.hide(err.Error())
	w.log().Warn("attempt failed", "worker", w.Name, "entry", job.ID, "attempt", job.Attempt, "error", message)
	first := cmp.Or(w.Backoff, DefaultBackoff)
	backoff := first
	for n := 1; n < job.Attempt && backoff < maxBackoff; n++ {
		backoff *= 2
	}
	return job.settle(nil, space.FailOp{
		Claim: job.Claim(), Error: strings.ToValidUTF8(message[:min(len(message), maxLine)], "\uFFFD"),
		Backoff: min(backoff, max(first, maxBackoff)), Permanent: IsPermanent(err),
	})
}
