package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestActivityPagesTakeTurns(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	// Each page that is being drawn stops at its first command, until released.
	drawing, released := make(chan struct{}), make(chan struct{})
	held := space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if cmd.As != "" {
			select {
			case drawing <- struct{}{}:
				<-released
			case <-released:
			}
		}
		return node.Do(ctx, cmd)
	})
	server := httptest.NewServer(console.New(api.Node{System: held}))
	defer server.Close()
	v := newVisitor(t, node)
	v.base, v.CheckRedirect = server.URL, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.expect(http.StatusSeeOther, link(t, node), nil)

	var visits sync.WaitGroup
	defer visits.Wait()
	defer close(released)
	for _, page := range []string{"/activity", "/activity/services", "/activity/rules"} {
		visits.Go(func() { v.expect(http.StatusOK, page, nil) })
	}
	<-drawing
	<-drawing
	select {
	case <-drawing:
		t.Error("three pages are drawn at once")
	case <-time.After(100 * time.Millisecond):
	}
}
