package space

import (
	"crypto/sha256"
	"encoding/hex"
)

// A Token is a named authority. Its secret is never stored.
type Token struct {
	Name   string
	Roles  []string `space:",omitempty"`
	Grants Grants
	// Digest is the SHA-256 of the secret, in hex.
	Digest string
}

// EntryType implements Typed: tokens are entries.
func (Token) EntryType() string { return TokenEntries }

// RefPrefix starts a Token.Ref.
const RefPrefix = "sha256:"

// Ref stands for this token where System acts As it. Unlike its name, it never
// comes to mean a later token.
func (t Token) Ref() string { return RefPrefix + t.Digest }

// Digest returns what a Token keeps of its secret.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
