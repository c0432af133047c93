package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

type Job struct{ N int }

func TestParseURL(t *testing.T) {
	for text, problem := range map[string]string{
		"space://s3cret@a:1":                "",
		"space://s3cret@a:1,[::1]:2?ca=abc": "",
		"http://s3cret@a:1":                 "does not start with space://",
		"space://a:1":                       "has no token",
		"space://s3cret@a":                  "not HOST:PORT",
		"space://s3cret@a:1,":               "not HOST:PORT",
		"space://s3cret@a:1?tls=off":        "other than ca",
	} {
		url, err := client.ParseURL(text + "\n")
		switch {
		case problem == "" && (err != nil || url.String() != text):
			t.Errorf("%s reads back as %s, %v", text, url, err)
		case problem != "" && (!errors.Is(err, space.ErrInvalid) || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "s3cret")):
			t.Errorf("%s gives %v; want %q, without the token", text, err, problem)
		}
	}
}

// A flakyNetwork cuts connections as answers arrive, and can refuse new ones.
type flakyNetwork struct {
	// cutEvery is how many reads pass between cuts. Zero is no cuts.
	cutEvery, reads atomic.Int64
	down            atomic.Bool
}

type flakyConn struct {
	net.Conn
	network *flakyNetwork
}

func (c flakyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if every := c.network.cutEvery.Load(); c.network.down.Load() || every > 0 && c.network.reads.Add(1)%every == 0 {
		return 0, errors.New("cut")
	}
	return n, err
}

func (f *flakyNetwork) dial(t *testing.T, node *cluster.Node, patience time.Duration) *client.Client {
	url, err := client.ParseURL(node.URL())
	if err != nil {
		t.Fatal(err)
	}
	c := client.New(client.Config{URL: url, Patience: patience, Connect: func(ctx context.Context, address string) (net.Conn, error) {
		if f.down.Load() {
			return nil, errors.New("down")
		}
		conn, err := url.Connect(ctx, address)
		return flakyConn{conn, f}, err
	}})
	t.Cleanup(c.Close)
	clustertest.Await(t, "a connection", func() bool { return c.Await(t.Context()) == nil })
	return c
}

func TestLostAnswersApplyNothingTwice(t *testing.T) {
	const callers, each = 8, 50
	var network flakyNetwork
	node := clustertest.Start(t, cluster.Config{})
	c := network.dial(t, node, clustertest.Patience)
	network.cutEvery.Store(7)
	var taken [callers * each]atomic.Int32
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := range each {
				_, writeErr := space.Write(t.Context(), c, Job{caller*each + i})
				job, takeErr := space.Take[Job](t.Context(), c)
				if err := errors.Join(writeErr, takeErr); err != nil {
					t.Error(err)
					return
				}
				taken[job.Value.N].Add(1)
			}
		})
	}
	running.Wait()
	for n := range taken {
		if times := taken[n].Load(); times != 1 {
			t.Errorf("job %d was taken %d times", n, times)
		}
	}
	if left, err := space.Count[Job](t.Context(), node); left != 0 || err != nil {
		t.Errorf("%d jobs are left: %v", left, err)
	}
}

func TestATakeWhoseAnswerNeverCameIsUndone(t *testing.T) {
	var network flakyNetwork
	ctx, node := t.Context(), clustertest.Start(t, cluster.Config{})
	c := network.dial(t, node, 200*time.Millisecond)
	if _, err := space.Write(ctx, node, Job{7}); err != nil {
		t.Fatal(err)
	}
	network.down.Store(true) // the request still gets through
	if _, err := space.Take[Job](ctx, c); !errors.Is(err, space.ErrUnavailable) {
		t.Fatalf("the take gave %v", err)
	}
	network.down.Store(false)
	if job, err := space.Read[Job](ctx, node, space.Wait(clustertest.Patience)); err != nil || job.Value.N != 7 {
		t.Fatalf("the job did not come back: %v, %v", job, err)
	}
}

func TestCloseEndsCallsAndEphemeralEntries(t *testing.T) {
	ctx, node := t.Context(), clustertest.Start(t, cluster.Config{})
	c := clustertest.Dial(t, node.URL())
	if _, err := space.Do(ctx, c, space.WriteOp{Type: "Job", Ephemeral: true}); err != nil {
		t.Fatal(err)
	}
	failed := make(chan error)
	go func() {
		_, err := space.Take[Job](ctx, c, space.Eq("n", 1), space.Wait(space.Forever))
		failed <- err
	}()
	if c.Close(); !errors.Is(<-failed, space.ErrUnavailable) {
		t.Error("a call outlived its client")
	}
	clustertest.Await(t, "the entry to go", func() bool {
		n, err := space.Count[Job](ctx, node)
		return err == nil && n == 0
	})
}

func TestAnotherClustersAuthorityIsRefused(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	if _, err := client.Dial(t.Context(), node.URL()+"?ca=0123"); !errors.Is(err, space.ErrUnauthenticated) || !strings.Contains(err.Error(), "another cluster") {
		t.Fatalf("dialling gave %v", err)
	}
}

func ExampleParseURL() {
	url, err := client.ParseURL("space://TOKEN@a.example:7400,b.example:7400")
	fmt.Println(url.Addresses, err)
	// Output: [a.example:7400 b.example:7400] <nil>
}
