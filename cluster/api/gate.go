package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
)

// A gate lets through the requests that have a token, for as long as they do.
type gate struct {
	system      space.Space
	origins     http.CrossOriginProtection
	revocations revocations
}

func newGate(system space.Space) *gate {
	return &gate{system: system, revocations: revocations{system: system, open: map[*visit]struct{}{}}}
}

// A visit is a request in progress.
type visit struct {
	digest string
	token  space.Token
	once   idempotency
	end    context.CancelCauseFunc
}

type visitKey struct{}

func (g *gate) admit(hc huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(hc)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	secret := secretOf(r)
	ctx, end := context.WithCancelCause(hc.Context())
	defer end(nil)
	v := &visit{digest: space.Digest(secret), once: idempotency{key: r.Header.Get(idempotencyHeader)}, end: end}
	defer g.revocations.cover(v)() // before the token is read, so that no revocation falls between

	var err error
	switch {
	case secret == "":
		err = space.ErrUnauthenticated.Errorf("send a token, as a Bearer token or a Basic password")
	case g.origins.Check(r) != nil: // a browser adds a remembered password to other sites' requests too
		err = space.ErrDenied.Errorf("a page of another site may not change the space")
	case r.ContentLength > space.MaxCommandSize:
		err = errBodyTooLarge()
	default:
		v.token, err = lookUp(ctx, g.system, v.digest)
	}
	if err != nil {
		if errors.Is(err, space.ErrUnauthenticated) {
			w.Header()["Www-Authenticate"] = []string{`Basic realm="Tuplegrid"`, `Bearer realm="Tuplegrid"`}
		}
		turnAway(hc, err)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, space.MaxCommandSize)
	next(huma.WithContext(hc, context.WithValue(ctx, visitKey{}, v)))
}

func secretOf(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	_, secret, _ := r.BasicAuth()
	return secret
}

// Authenticate returns the token that a request carries, for a handler outside
// the API.
func (n *Node) Authenticate(r *http.Request) (space.Token, error) {
	return lookUp(r.Context(), n.System, space.Digest(secretOf(r)))
}

// lookUp costs one indexed read. A cache would let a revoked secret pass.
func lookUp(ctx context.Context, system space.Space, digest string) (space.Token, error) {
	token, err := space.Read[space.Token](ctx, system, space.Eq("digest", digest))
	if errors.Is(err, space.ErrNotFound) || errors.Is(context.Cause(ctx), space.ErrUnauthenticated) {
		err = store.ErrUnknownToken()
	}
	return token.Value, err
}

func visitOf(ctx context.Context) *visit {
	v, _ := ctx.Value(visitKey{}).(*visit)
	return v
}

// caller returns the token of the request that ctx belongs to.
func caller(ctx context.Context) space.Token { return visitOf(ctx).token }

// tokenSpace returns the space with the rights of the request's token. It refuses
// every command once that is revoked, even if another has taken the name.
func (n *Node) tokenSpace(request context.Context) space.Space {
	s := space.As(n.System, caller(request).Ref())
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		reply, err := s.Do(ctx, cmd)
		if cause := context.Cause(request); err != nil && errors.Is(cause, space.ErrUnauthenticated) {
			err = cause
		}
		return reply, err
	})
}

// callerSpace is tokenSpace, with commands that honour the request's
// Idempotency-Key.
func (n *Node) callerSpace(request context.Context) space.Space {
	v, s := visitOf(request), n.tokenSpace(request)
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		return s.Do(ctx, v.once.stamp(cmd, v.digest))
	})
}
