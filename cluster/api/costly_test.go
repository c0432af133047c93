package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

// offer sends a request's head alone. The node answers 100 Continue when it
// begins to serve it, and then waits for the body.
func (u webUser) offer(path string) net.Conn {
	conn, err := u.url.Connect(u.t.Context(), u.url.Addresses[0])
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", path, u.url.Token)
	return conn
}

func awaitContinue(conn net.Conn, patience time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusContinue {
		return errors.New(response.Status)
	}
	return response.Body.Close()
}

func TestCostlyRequestsTakeTurns(t *testing.T) {
	t.Parallel()
	u := newWebUser(t)
	for path, atOnce := range map[string]int{"/v1/rules/test": 2, "/overlord-rtgov/activity/query": 4} {
		var served net.Conn
		for range atOnce {
			served = u.offer(path)
			if err := awaitContinue(served, clustertest.Patience); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
		}
		waiting := u.offer(path)
		u.want("GET /v1/quota", "", 200, "used")
		if err := awaitContinue(waiting, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%s served more than %d at once: %v", path, atOnce, err)
		}
		_, _ = io.WriteString(served, "{}")
		if err := awaitContinue(waiting, clustertest.Patience); err != nil {
			t.Fatalf("%s did not serve the next: %v", path, err)
		}
	}
}
