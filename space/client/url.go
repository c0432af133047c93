package client

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// A URL is all that is needed to reach a space. Its text is
// space://TOKEN@HOST:PORT[,HOST:PORT…][?ca=FINGERPRINT].
type URL struct {
	Token string
	// Addresses are some of the nodes. The client learns the others.
	Addresses []string
	// CA is the Fingerprint of the cluster's certificate authority. Without it
	// a node on loopback is reached in the clear, and any other over TLS with
	// the system's roots.
	CA string
}

// ParseURL reads a URL. Its errors never repeat the token.
func ParseURL(text string) (URL, error) {
	const shape = "it should look like space://TOKEN@HOST:PORT, as in the file admin.url in a node's data directory"
	rest, hasScheme := strings.CutPrefix(strings.TrimSpace(text), "space://")
	token, rest, hasToken := strings.Cut(rest, "@")
	hosts, rawQuery, _ := strings.Cut(rest, "?")
	query, err := url.ParseQuery(rawQuery)
	u := URL{Token: token, Addresses: strings.Split(strings.TrimSuffix(hosts, "/"), ","), CA: query.Get("ca")}
	switch query.Del("ca"); {
	case !hasScheme:
		return URL{}, space.ErrInvalid.Errorf("the URL does not start with space://; %s", shape)
	case !hasToken || token == "":
		return URL{}, space.ErrInvalid.Errorf("the URL has no token; %s", shape)
	case err != nil || len(query) > 0:
		return URL{}, space.ErrInvalid.Errorf("the URL has an option other than ca=FINGERPRINT")
	}
	for _, address := range u.Addresses {
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
			return URL{}, space.ErrInvalid.Errorf("an address in the URL is not HOST:PORT; %s", shape)
		}
	}
	return u, nil
}

// String returns the URL with its token, which is a secret.
func (u URL) String() string {
	text := "space://" + u.Token + "@" + strings.Join(u.Addresses, ",")
	if u.CA != "" {
		text += "?ca=" + u.CA
	}
	return text
}

// IsLoopback reports whether HOST:PORT names this machine's loopback interface.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
