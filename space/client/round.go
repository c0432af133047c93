package client

import (
	"errors"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// An attempt is what came of asking one address for a session.
type attempt struct {
	wire.Greeting // zero if none came
	err           error
}

// refuses reports whether asking that node again would be of no use.
func (a *attempt) refuses() bool {
	return errors.Is(a.err, space.ErrUnauthenticated) || errors.Is(a.err, space.ErrInvalid)
}

// A round is one failed attempt at each address.
type round map[string]attempt

// hopeless reports whether every address belongs to a cluster that has refused
// the client. One refusal is not enough: a stale address may serve another
// cluster, while the client's own is out of reach or has no leader.
func (r round) hopeless() bool {
	var refusers []string
	for address, a := range r {
		if a.refuses() {
			refusers = append(append(refusers, address), a.Members...)
		}
	}
	isOther := func(address string) bool { return !slices.Contains(refusers, address) }
	for address, a := range r {
		// A cluster may know a node by another name than the URL's.
		if isOther(address) && (len(a.Members) == 0 || slices.ContainsFunc(a.Members, isOther)) {
			return false
		}
	}
	return true
}
