package space

import (
	"context"
	"crypto/rand"
	"time"
)

const watchPage = 1024

// A Watcher reads a subscription's changes in order. It is not safe for
// concurrent use.
type Watcher struct {
	space Space
	queue string
	after Position
}

// Watch makes a subscription, with a random name unless it has one, and
// returns its reader.
func Watch(ctx context.Context, s Space, subscription SubscribeOp) (*Watcher, error) {
	if subscription.Name == "" {
		subscription.Name = "watch/" + rand.Text()
	}
	if _, err := Do(ctx, s, subscription); err != nil {
		return nil, err
	}
	return ResumeWatch(s, subscription.Name, 0), nil
}

// ResumeWatch returns a reader of an existing subscription's changes after a
// position.
func ResumeWatch(s Space, queue string, after Position) *Watcher {
	return &Watcher{space: s, queue: queue, after: after}
}

// Next waits up to wait for changes, and drops from the queue those that it
// returned before. If any were missed, the error is ErrGap.
func (w *Watcher) Next(ctx context.Context, wait time.Duration) ([]Entry, error) {
	reply, err := w.space.Do(ctx, Command{Wait: wait, Ops: []Op{
		TrimOp{Queue: w.queue, Through: w.after},
		ReadOp{Search: Find(Template{Queue: w.queue}, watchPage), After: w.after},
	}})
	if err != nil {
		return nil, err
	}
	changes := reply.Last().Entries
	if len(changes) == 0 {
		return nil, ctx.Err()
	}
	w.after = changes[len(changes)-1].Position()
	return changes, nil
}

// Close ends the subscription.
func (w *Watcher) Close(ctx context.Context) error {
	_, err := Do(ctx, w.space, UnsubscribeOp{Name: w.queue})
	return err
}

// OnChange calls reconcile at once, and again whenever entries that match
// templates have been written, updated or removed. It returns the first error.
func OnChange(ctx context.Context, s Space, templates []Template, reconcile func() error) error {
	w, err := Watch(ctx, s, SubscribeOp{Templates: templates, On: Arrivals | Left | Removals})
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = w.Close(ctx) // if this fails, the subscription ends with its client
	}()
	for {
		if err := reconcile(); err != nil {
			return err
		}
		if _, err := w.Next(ctx, Forever); err != nil {
			return err
		}
	}
}
