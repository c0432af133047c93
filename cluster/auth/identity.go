// Package auth derives a cluster's credentials from its one secret: the
// certificate authority, the gossip key, the nodes' token and the first admin
// token. Nodes that share the secret therefore agree on all of them without
// having talked.
package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base32"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/space/client"
)

// MinSecretSize is the length of the shortest secret.
const MinSecretSize = 16

// An Identity is what the nodes of one cluster share.
type Identity struct {
	secret string
	ca     *x509.Certificate
	caKey  *ecdsa.PrivateKey
}

// NewSecret returns the secret for a new cluster.
func NewSecret() string { return rand.Text() + rand.Text() }

// NewIdentity derives an identity from a cluster's secret.
func NewIdentity(secret string) (*Identity, error) {
	if len(secret) < MinSecretSize {
		return nil, fmt.Errorf("the cluster's secret has %d bytes, and needs at least %d", len(secret), MinSecretSize)
	}
	if !utf8.ValidString(secret) {
		return nil, errors.New("the cluster's secret must be text")
	}
	id := &Identity{secret: secret}
	var err error
	if id.caKey, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), id.derive("authority", 32)); err != nil {
		return nil, fmt.Errorf("deriving the certificate authority: %w", err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Tuplegrid cluster " + id.ClusterID()},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, id.caKey.Public(), id.caKey)
	if err != nil {
		return nil, fmt.Errorf("making the certificate authority: %w", err)
	}
	id.ca, err = x509.ParseCertificate(der)
	return id, err
}

func (id *Identity) derive(purpose string, size int) []byte {
	key, _ := hkdf.Key(sha256.New, []byte(id.secret), nil, "tuplegrid "+purpose, size) // fails only for thousands of bytes
	return key
}

func (id *Identity) deriveText(purpose string, size int) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(id.derive(purpose, size)))
}

// Secret returns the cluster's secret.
func (id *Identity) Secret() string { return id.secret }

// ClusterID returns a name for the cluster that reveals nothing.
func (id *Identity) ClusterID() string { return id.deriveText("id", 10) }

// GossipKey returns the key that encrypts gossip.
func (id *Identity) GossipKey() []byte { return id.derive("gossip", 32) }

// AdminToken returns the secret of the admin token. A cluster starts with
// generation 0, and moves on when that is revoked.
func (id *Identity) AdminToken(generation int64) string {
	return id.deriveText(fmt.Sprint("admin token ", generation), 20)
}

// NodeToken returns the secret with which nodes act as space.System.
func (id *Identity) NodeToken() string { return id.deriveText("node token", 20) }

// IsNodeToken reports whether token is NodeToken.
func (id *Identity) IsNodeToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(id.NodeToken())) == 1
}

// CA returns the certificate authority's certificate.
func (id *Identity) CA() *x509.Certificate { return id.ca }

// Fingerprint returns the ca option of the cluster's URLs.
func (id *Identity) Fingerprint() string { return client.Fingerprint(id.ca) }
