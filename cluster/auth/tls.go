package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/internal/system"
	"github.com/tuplegrid/tuplegrid/space/client"
)

const (
	// peerName is the server name that one node asks of another. With a node's ID
	// before it, only that node can answer.
	peerName = "peer.tuplegrid.internal"
	// A certificate is valid for this long before and after it is made, which
	// allows for wrong clocks, and is replaced after a quarter of that.
	validity = 28 * 24 * time.Hour
)

// Certificates issues a node's certificate, and renews it. The private key
// never leaves memory.
type Certificates struct {
	identity *Identity
	now      func() time.Time
	hosts    []string
	roots    *x509.CertPool

	mu      sync.Mutex
	current *tls.Certificate
	issued  time.Time
}

// Certificates returns the issuer for a node with an ID that is reached at hosts.
func (id *Identity) Certificates(node string, hosts ...string) *Certificates {
	roots := x509.NewCertPool()
	roots.AddCert(id.ca)
	return &Certificates{identity: id, now: system.Now, hosts: append([]string{nameOf(node)}, hosts...), roots: roots}
}

// Server returns the configuration of the node's port. Other nodes must show a
// certificate of the cluster's. If own is not nil, it is shown to the callers
// that do not know the cluster's authority.
func (c *Certificates) Server(own *tls.Certificate) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		certificate, err := c.get()
		if err != nil {
			return nil, err
		}
		config := &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, Time: c.now}
		if strings.HasSuffix(hello.ServerName, peerName) {
			config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.roots
		} else if own != nil && hello.ServerName != client.ServerName {
			certificate = own
		}
		config.Certificates = []tls.Certificate{*certificate}
		return config, nil
	}}
}

// Peer returns the configuration with which the node calls the one with an ID
// or, if that is empty, any node of its cluster.
func (c *Certificates) Peer(node string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: nameOf(node), Time: c.now, RootCAs: c.roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.get() },
	}
}

func nameOf(node string) string {
	if node == "" {
		return peerName
	}
	return strings.ToLower(node) + "." + peerName
}

func (c *Certificates) get() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now().Round(0) // certificates go by the wall clock
	if c.current != nil && now.Sub(c.issued).Abs() < validity/4 {
		return c.current, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tuplegrid node"}, DNSNames: []string{client.ServerName, peerName},
		NotBefore: now.Add(-validity), NotAfter: now.Add(validity), KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range c.hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, c.identity.ca, key.Public(), c.identity.caKey)
	if err != nil {
		return nil, err
	}
	c.current, c.issued = &tls.Certificate{Certificate: [][]byte{der, c.identity.ca.Raw}, PrivateKey: key}, now
	return c.current, nil
}
