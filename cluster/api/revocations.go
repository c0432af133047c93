package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// lingering is how long a request lasts before its token is watched. Until
// then it is enough that the space refuses a revoked token's commands.
const lingering = 500 * time.Millisecond

// revocations ends the requests of revoked tokens. It has one subscription,
// and only while some request lingers.
type revocations struct {
	system space.Space

	mu        sync.Mutex
	open      map[*visit]struct{}
	lingerers int
	stop      context.CancelFunc
}

// cover has v ended if its token is revoked before done is called.
func (r *revocations) cover(v *visit) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[v] = struct{}{}
	counted := make(chan struct{})
	timer := time.AfterFunc(lingering, func() {
		r.addLingerers(1)
		close(counted)
	})
	return func() {
		if !timer.Stop() {
			<-counted
			r.addLingerers(-1)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, v)
	}
}

func (r *revocations) addLingerers(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lingerers == 0 {
		var ctx context.Context
		ctx, r.stop = context.WithCancel(context.Background())
		go r.watch(ctx)
	}
	if r.lingerers += n; r.lingerers == 0 {
		r.stop()
	}
}

func (r *revocations) watch(ctx context.Context) {
	for {
		// It fails when no leader can be reached, and then starts afresh.
		_ = space.OnChange(ctx, r.system, []space.Template{{Type: space.TokenEntries}}, func() error { return r.endRevoked(ctx) })
		select {
		case <-ctx.Done():
			return
		case <-time.After(lingering):
		}
	}
}

func (r *revocations) endRevoked(ctx context.Context) error {
	r.mu.Lock()
	open := slices.Collect(maps.Keys(r.open)) // first, since a later request may have a later token
	r.mu.Unlock()
	tokens, err := space.ReadAll[space.Token](ctx, r.system)
	if err != nil {
		return err
	}
	known := make(map[string]bool, len(tokens))
	for _, token := range tokens {
		known[token.Value.Digest] = true
	}
	for _, v := range open {
		if !known[v.digest] {
			v.end(space.ErrUnauthenticated.Errorf("the token was revoked"))
		}
	}
	return nil
}
