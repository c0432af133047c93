package space

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest returns what a Token keeps of its secret.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
