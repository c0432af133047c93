package client

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"net"

	"github.com/tuplegrid/tuplegrid/space"
)

// ServerName is the name in every certificate that a cluster issues. A client
// that asks for it gets such a certificate, even from a node that has its own.
const ServerName = "node.tuplegrid.internal"

// Fingerprint identifies a certificate authority by its public key.
func Fingerprint(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// Connect opens a connection to a node, secured as the URL asks. It can carry
// the client's protocol or HTTP.
func (u URL) Connect(ctx context.Context, address string) (net.Conn, error) {
	if u.CA == "" && IsLoopback(address) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	if u.CA != "" {
		// The authority comes in the chain, so verify checks it instead.
		config.ServerName, config.InsecureSkipVerify, config.VerifyConnection = ServerName, true, u.verify
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
}

func (u URL) verify(state tls.ConnectionState) error {
	chain := state.PeerCertificates
	ca := chain[len(chain)-1]
	if Fingerprint(ca) != u.CA {
		return space.ErrUnauthenticated.Errorf("the node belongs to another cluster: its authority is not the URL's ca")
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName})
	return err
}
