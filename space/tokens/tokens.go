// Package tokens creates, lists and revokes a space's tokens. All three need
// the admin grant.
package tokens

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/space"
)

const maxNameLength = 64

// isName reports whether a token or a role may be called name.
func isName(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsNumber(r) && (i == 0 || !strings.ContainsRune("_.@-", r)) {
			return false
		}
	}
	return name != "" && utf8.RuneCountInString(name) <= maxNameLength
}

// A Spec says what a token is to be.
type Spec struct {
	Name string `json:"name"`
	// Allow lists grants, as ParseGrants reads them.
	Allow []string `json:"allow"`
	// Roles are what lifecycle gates ask for.
	Roles []string `json:"roles,omitempty"`
}

// An Info describes a token, without its secret.
type Info struct {
	Spec
	Created time.Time `json:"created"`
	Creator string    `json:"creator"`
}

// Create stores a new token and returns its secret, which nothing else keeps.
func Create(ctx context.Context, s space.Space, spec Spec) (secret string, err error) {
	for _, name := range append([]string{spec.Name}, spec.Roles...) {
		if !isName(name) {
			return "", space.ErrInvalid.Errorf("%.70q cannot name a token or a role: use up to %d letters, digits and _ . @ -", name, maxNameLength)
		}
	}
	grants, err := ParseGrants(spec.Allow)
	if err != nil {
		return "", err
	}
	secret = rand.Text()
	write, err := space.NewWrite(space.Token{Name: spec.Name, Roles: spec.Roles, Grants: grants, Digest: space.Digest(secret)}, space.Unique(spec.Name))
	if err == nil {
		_, err = space.Do(ctx, space.OnPlatform(s), write)
	}
	if errors.Is(err, space.ErrExists) {
		return "", space.ErrExists.Errorf("there is already a token %q; revoke it first, or choose another name", spec.Name)
	} else if err != nil {
		return "", needsAdmin(err)
	}
	return secret, nil
}

// List returns the tokens, sorted by name.
func List(ctx context.Context, s space.Space) ([]Info, error) {
	stored, err := space.ReadAll[space.Token](ctx, s)
	infos := make([]Info, len(stored))
	for i, t := range stored {
		infos[i] = Info{Spec{t.Value.Name, FormatGrants(t.Value.Grants), t.Value.Roles}, t.Time, t.Writer}
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, needsAdmin(err)
}

// Revoke removes a token, which ends its connections and its waiting calls.
func Revoke(ctx context.Context, s space.Space, name string) error {
	if name == "" { // which a template would take for any
		return space.ErrInvalid.Errorf("name the token to revoke")
	}
	reply, err := space.Do(ctx, space.OnPlatform(s), space.ClearOp{Templates: []space.Template{{Type: space.TokenEntries, Unique: name}}})
	if err == nil && reply.Last().Count == 0 {
		return space.ErrNotFound.Errorf("there is no token %.70q", name)
	}
	return needsAdmin(err)
}

func needsAdmin(err error) error {
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("managing tokens needs the admin grant")
	}
	return err
}
