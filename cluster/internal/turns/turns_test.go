package turns_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/internal/turns"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestNoRequestWaitsOrHoldsItsTurnForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line, start := turns.NewLine(1, "tests"), time.Now()
		go func() {
			_ = line.Serve(t.Context(), httptest.NewRecorder(), func(ctx context.Context) { <-ctx.Done() })
		}()
		synctest.Wait()

		err := line.Serve(t.Context(), httptest.NewRecorder(), func(context.Context) { t.Error("two were served at once") })
		if !errors.Is(err, space.ErrUnavailable) || time.Since(start) != turns.Patience {
			t.Errorf("after %s: %v", time.Since(start), err)
		}

		time.Sleep(turns.Length - turns.Patience - time.Second)
		var served time.Duration
		if err := line.Serve(t.Context(), httptest.NewRecorder(), func(context.Context) { served = time.Since(start) }); err != nil || served != turns.Length {
			t.Errorf("the next was served after %s: %v", served, err)
		}
	})
}
