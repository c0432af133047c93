package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/auth"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// echoingPort returns a port that greets each connection with its protocol.
func echoingPort(secret, id string, maxConnections int) (*Port, string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	certificates := must(auth.NewIdentity(secret)).Certificates(id)
	p := NewPort(listener, PortConfig{Server: certificates.Server(nil), Peer: certificates.Peer, MaxConnections: maxConnections})
	for _, protocol := range []Protocol{HTTP, Client, Raft, Gossip} {
		go func() {
			for channel := p.Channel(protocol); ; {
				conn, err := channel.Accept()
				if err != nil {
					return
				}
				go func() {
					defer conn.Close()
					fmt.Fprint(conn, "protocol ", protocol)
					_, _ = io.Copy(io.Discard, conn)
				}()
			}
		}()
	}
	return p, listener.Addr().String()
}

// greeting returns what is first said on a connection, or "".
func greeting(conn net.Conn, err error) string {
	if err != nil {
		return ""
	}
	buffer := make([]byte, 1024)
	n, _ := conn.Read(buffer)
	return string(buffer[:n])
}

func opening(conn net.Conn, first Protocol) (net.Conn, error) {
	_, err := conn.Write([]byte{byte(first)})
	return conn, err
}

func ExamplePort() {
	port, address := echoingPort(auth.NewSecret(), "A", 0)
	defer port.Close()
	fmt.Println(greeting(port.Channel(Raft).Dial(context.Background(), "A", address)))
	fmt.Println(greeting(opening(must(net.Dial("tcp", address)), 'G')))
	// Output:
	// protocol 2
	// protocol 0
}

func TestOnlyNodesOfTheClusterMayVoteOrGossip(t *testing.T) {
	secret := auth.NewSecret()
	port, address := echoingPort(secret, "A", 0)
	defer port.Close()
	withTLS := func(change func(*tls.Config)) func(Protocol) (net.Conn, error) {
		return func(protocol Protocol) (net.Conn, error) {
			config := must(auth.NewIdentity(auth.NewSecret())).Certificates("B").Peer("A")
			config.InsecureSkipVerify = true
			change(config)
			return opening(tls.Client(must(net.Dial("tcp", address)), config), protocol)
		}
	}
	for name, dial := range map[string]func(Protocol) (net.Conn, error){
		"in the clear":                       func(p Protocol) (net.Conn, error) { return opening(must(net.Dial("tcp", address)), p) },
		"with another cluster's certificate": withTLS(func(*tls.Config) {}),
		"with no certificate":                withTLS(func(c *tls.Config) { c.GetClientCertificate = nil }),
		"as a client does":                   withTLS(func(c *tls.Config) { c.ServerName = "" }),
		"asking for a former node":           func(p Protocol) (net.Conn, error) { return port.Channel(p).Dial(t.Context(), "Z", address) },
	} {
		for _, protocol := range []Protocol{Raft, Gossip} {
			if said := greeting(dial(protocol)); said != "" {
				t.Errorf("a caller %s reached %s", name, said)
			}
		}
	}
	stranger, elsewhere := echoingPort(auth.NewSecret(), "A", 0)
	defer stranger.Close()
	if said := greeting(port.Channel(Raft).Dial(t.Context(), "A", elsewhere)); said != "" {
		t.Errorf("a node called another cluster's, and reached %s", said)
	}
}

func TestTLSIsRequiredBeyondLoopback(t *testing.T) {
	port, _ := echoingPort(auth.NewSecret(), "A", 0)
	defer port.Close()
	near, far := net.Pipe()
	go port.route(far, false, func() {})
	if said := greeting(opening(near, Client)); !strings.Contains(said, "needs TLS") {
		t.Errorf("a caller in the clear was told %q", said)
	}
}

func TestClientsAreCappedAndNodesAreNot(t *testing.T) {
	port, address := echoingPort(auth.NewSecret(), "A", 1)
	defer port.Close()
	dial := func(protocol Protocol) string {
		conn := must(net.Dial("tcp", address))
		defer conn.Close()
		return greeting(opening(conn, protocol))
	}
	first := must(net.Dial("tcp", address))
	greeting(opening(first, Client))
	for _, protocol := range []Protocol{Client, 'G'} {
		if said := dial(protocol); !strings.Contains(said, "limit of 1 connections") {
			t.Errorf("a second client was told %q", said)
		}
	}
	if greeting(port.Channel(Raft).Dial(t.Context(), "A", address)) != "protocol 2" {
		t.Error("a node was kept out")
	}
	_ = first.Close()
	for dial(Client) != "protocol 1" { // until the port has seen it close
		continue
	}
}

func TestSilentConnectionsMakeWay(t *testing.T) {
	var l lobby
	oldest, far := net.Pipe()
	l.enter(far)
	identified, far := net.Pipe()
	l.enter(far)()
	for range lobbySize {
		_, far := net.Pipe()
		l.enter(far)
	}
	go fmt.Fprint(far, "open")
	if greeting(oldest, nil) != "" || greeting(identified, nil) != "open" {
		t.Error("only the connection that never said what it is should be closed")
	}
}
