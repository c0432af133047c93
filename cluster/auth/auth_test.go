package auth

import (
	"crypto/tls"
	"fmt"
	"net"
	"testing"
	"time"
)

func Example() {
	secret := NewSecret()
	one, _ := NewIdentity(secret)
	other, _ := NewIdentity(secret)
	fmt.Println(one.Fingerprint() == other.Fingerprint(), one.AdminToken(0) == other.AdminToken(0), one.AdminToken(0) == one.AdminToken(1))
	// Output: true true false
}

// Every stored token and URL depends on these.
func TestDerivedCredentialsNeverChange(t *testing.T) {
	id, err := NewIdentity("0123456789abcdef")
	if err != nil {
		t.Fatal(err)
	}
	const want = "4h5a6vzcsdmcekxk zngpl4sr rsxiqvxh d5ba4957 8186329f"
	if got := fmt.Sprintf("%s %.8s %.8s %.8s %.4x", id.ClusterID(), id.AdminToken(0), id.NodeToken(), id.Fingerprint(), id.GossipKey()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCertificatesRenewThemselves(t *testing.T) {
	id, err := NewIdentity(NewSecret())
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	server, caller := id.Certificates("A"), id.Certificates("B")
	server.now = func() time.Time { return now }
	caller.now = func() time.Time { return now.Add(24 * time.Hour) } // their clocks need not agree
	serials := map[string]bool{}
	for day := 0; day < 365; day += 5 {
		now = now.Add(5 * 24 * time.Hour)
		near, far := net.Pipe()
		accepted := make(chan error, 1)
		go func() { accepted <- tls.Server(far, server.Server(nil)).Handshake() }()
		conn := tls.Client(near, caller.Peer("A"))
		if err := conn.Handshake(); err != nil {
			t.Fatalf("dialling on day %d: %v", day, err)
		} else if err := <-accepted; err != nil {
			t.Fatalf("accepting on day %d: %v", day, err)
		}
		serials[conn.ConnectionState().PeerCertificates[0].SerialNumber.String()] = true
	}
	if len(serials) != 37 {
		t.Errorf("%d certificates were used in a year, not one for every ten days", len(serials))
	}
}
