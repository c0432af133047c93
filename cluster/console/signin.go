package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

const (
	linksPath = "/signin/links"
	// LinkLife is how long a sign-in link works, if it is not used.
	LinkLife    = 5 * time.Minute
	sessionLife = 12 * time.Hour
	// maxPasses limits a token's links and sessions. Any token can ask for them,
	// and they are stored even when the quota is used up.
	maxPasses = 100
)

// A pass lets whoever has its secret act as a token. A link's is traded, once,
// for a session's. It is stored under the digest of its secret.
type pass struct {
	Token string
	// Proof ties the secret to the token's digest, which only an admin can
	// read. So a deployer, who may write such entries, cannot forge one, and a
	// pass does not work for a later token of the same name.
	Proof string
}

func (pass) EntryType() string { return "space.ConsolePass" }

// A purpose keeps a link's secret from being used as a session's.
type purpose string

const (
	forLink    purpose = "link"
	forSession purpose = "session"
)

func (p purpose) unique(secret string) string { return space.Digest(string(p) + " " + secret) }

func proof(secret string, token space.Token) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(token.Digest))
	return hex.EncodeToString(mac.Sum(nil))
}

var errSignedOut = space.ErrUnauthenticated.Errorf("You are not signed in.")

// issue stores a pass, and returns its secret. The token's oldest make way.
func (c *console) issue(ctx context.Context, p purpose, token space.Token, life time.Duration) (string, error) {
	s, secret, own := space.OnPlatform(c.System), rand.Text(), space.Eq("token", token.Name)
	held, err := space.Count[pass](ctx, s, own)
	if held >= maxPasses {
		_, err = space.TakeMany[pass](ctx, s, int(held-maxPasses+1), own)
	}
	if err == nil {
		_, err = space.Write(ctx, s, pass{token.Name, proof(secret, token)}, space.Unique(p.unique(secret)), space.TTL(life))
	}
	return secret, err
}

// redeem returns the token that a secret stands for. A link is used up.
func (c *console) redeem(ctx context.Context, p purpose, secret string) (space.Token, error) {
	match := space.WithUnique(p.unique(secret))
	found, err := space.Read[pass](ctx, c.System, match)
	if err == nil && p == forLink { // after the read, so that guesses are not logged
		found, err = space.Take[pass](ctx, space.OnPlatform(c.System), match)
	}
	var token space.Item[space.Token]
	if err == nil {
		token, err = space.Read[space.Token](ctx, c.System, space.Eq("name", found.Value.Token))
	}
	if errors.Is(err, space.ErrNotFound) || err == nil && !hmac.Equal([]byte(found.Value.Proof), []byte(proof(secret, token.Value))) {
		return space.Token{}, errSignedOut
	}
	return token.Value, err
}

// Link returns a link that signs in to the console, once, as the URL's token.
// It leads to the first of the URL's nodes that answers.
func Link(ctx context.Context, url client.URL) (link string, err error) {
	for _, address := range url.Addresses {
		if link, err = linkTo(ctx, url, address); !errors.Is(err, space.ErrUnavailable) {
			break
		}
	}
	return link, err
}

func linkTo(ctx context.Context, url client.URL, address string) (string, error) {
	url.Addresses = []string{address}
	var secret string
	if err := api.Call(ctx, url, http.MethodPost, linksPath, nil, &secret); err != nil {
		return "", err
	}
	scheme := "https"
	if client.IsLoopback(address) {
		scheme = "http"
	}
	return scheme + "://" + address + "/signin?pass=" + secret, nil
}

func (c *console) issueLink(w http.ResponseWriter, r *http.Request) {
	token, err := c.Authenticate(r)
	var secret string
	if err == nil {
		secret, err = c.issue(r.Context(), forLink, token, LinkLife)
	}
	if err != nil {
		api.WriteProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(secret) // the caller has gone
}

// cookie returns one of the console's cookies. Browsers share cookies between
// ports, so its name tells the nodes of one machine apart.
func cookie(r *http.Request, name, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "space-" + name + "-" + space.Digest(r.Host)[:8], Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: !client.IsLoopback(r.Host),
	}
}

func cookieValue(r *http.Request, name string) string {
	if found, err := r.Cookie(cookie(r, name, "", 0).Name); err == nil {
		return found.Value
	}
	return ""
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead { // as from a program that checks links
		return
	}
	token, err := c.redeem(r.Context(), forLink, r.URL.Query().Get("pass")) // FormValue would read a stranger's body
	var secret string
	if err == nil {
		secret, err = c.issue(r.Context(), forSession, token, sessionLife)
	} else if errors.Is(err, errSignedOut) {
		err = space.ErrUnauthenticated.Errorf("This link has been used, or has expired.")
	}
	if err != nil {
		(&visit{Request: r, w: w}).fail(err)
		return
	}
	http.SetCookie(w, cookie(r, "session", secret, sessionLife))
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (c *console) holder(r *http.Request) (space.Token, error) {
	secret := cookieValue(r, "session")
	if secret == "" {
		return space.Token{}, errSignedOut
	}
	return c.redeem(r.Context(), forSession, secret)
}

func (c *console) signOut(v *visit) error {
	if _, err := space.Take[pass](v.ctx, space.OnPlatform(c.System), space.WithUnique(forSession.unique(cookieValue(v.Request, "session")))); err != nil {
		return err
	}
	http.SetCookie(v.w, cookie(v.Request, "session", "", 0))
	http.Redirect(v.w, v.Request, "/", http.StatusSeeOther)
	return nil
}
