package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A scriptedNode is what answers at an address.
type scriptedNode func() (net.Conn, error)

func unreachable() (net.Conn, error) { return nil, errors.New("down") }

func wrongAuthority() (net.Conn, error) {
	return nil, space.ErrUnauthenticated.Errorf("another cluster")
}

// saying returns a node that answers a Hello with messages.
func saying(messages ...wire.Message) scriptedNode {
	return func() (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			link := wire.NewLink(far, time.Minute)
			defer link.Close()
			_, _ = io.CopyN(io.Discard, far, 1) // a failure shows below
			_, err := link.Receive(1000, new(wire.Hello))
			for _, m := range messages {
				link.Send(m)
			}
			for err == nil {
				_, err = link.Receive(1000, new(wire.Request))
			}
		}()
		return near, nil
	}
}

func refusingLeader(members ...string) scriptedNode {
	return saying(&wire.Greeting{Leads: true, Members: members}, &wire.Response{Err: space.ErrUnauthenticated.Errorf("wrong token")})
}

func follower(leader string, members ...string) scriptedNode {
	return saying(&wire.Greeting{Leader: leader, Members: members})
}

func TestARefusalEndsAClientOnlyIfNoOtherAddressMayBeRight(t *testing.T) {
	for name, c := range map[string]struct {
		ca string
		// After a second, b becomes the leader of the client's own cluster.
		a, b    scriptedNode
		refused bool
	}{
		"another authority":                {"ca", wrongAuthority, unreachable, false},
		"another cluster's leader":         {"", refusingLeader("a", "x"), unreachable, false},
		"another cluster's follower":       {"", follower("x", "a", "x"), unreachable, false},
		"a redirect to another cluster":    {"", refusingLeader("a"), follower("a", "a", "b"), false},
		"another protocol":                 {"ca", saying(&wire.Greeting{Err: space.ErrInvalid.Errorf("upgrade")}), unreachable, false},
		"only other authorities":           {"ca", wrongAuthority, wrongAuthority, true},
		"its own cluster, by authority":    {"ca", refusingLeader("a"), unreachable, true},
		"its own cluster, with a node out": {"", refusingLeader("a", "b"), unreachable, true},
		"its own cluster, by other names":  {"", follower("x", "a", "x"), follower("x", "a", "x"), true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var elected atomic.Bool
				defer time.AfterFunc(time.Second, func() { elected.Store(true) }).Stop()
				nodes := map[string]scriptedNode{"a": c.a, "b": c.b, "x": refusingLeader("a", "x")}
				url := client.URL{Addresses: []string{"a", "b"}, CA: c.ca}
				s := client.New(client.Config{URL: url, Connect: func(_ context.Context, address string) (net.Conn, error) {
					if address == "b" && elected.Load() {
						return saying(&wire.Greeting{Leads: true}, &wire.Response{Session: 1})()
					}
					return nodes[address]()
				}})
				defer s.Close()
				if err := s.Await(t.Context()); errors.Is(err, space.ErrUnauthenticated) != c.refused || !c.refused && err != nil {
					t.Errorf("connecting gave %v", err)
				} else if known := s.URL().Addresses; slices.Contains(known, "x") {
					t.Errorf("the client has learnt %v", known)
				}
			})
		})
	}
}
