package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// AdminName is the name of the token in admin.url. Revoking it replaces it: the
// nodes make the next generation, so that their operator is never locked out.
const AdminName = "admin"

// generationSetting numbers the admin token that is in force.
const generationSetting = "admin generation"

func (n *Node) adminToken() string { return n.identity.AdminToken(n.generation.Load()) }

// putAdmin returns the operation that stores a generation's admin token.
func (n *Node) putAdmin(generation int64) (space.WriteOp, error) {
	return space.Put(AdminName, space.Token{Name: AdminName, Grants: space.Grants{Admin: true}, Digest: space.Digest(n.identity.AdminToken(generation))})
}

// refreshAdmin learns the admin token that is in force, or makes the next.
func (n *Node) refreshAdmin(ctx context.Context) error {
	for !n.replica.Knows(space.Digest(n.adminToken())) {
		current, err := space.Read[space.Setting](ctx, n.system, space.WithUnique(generationSetting))
		if err != nil && !errors.Is(err, space.ErrNotFound) {
			return err
		}
		n.generation.Store(current.Value.Value)
		if _, err := space.Read[space.Token](ctx, n.system, space.Eq("digest", space.Digest(n.adminToken()))); !errors.Is(err, space.ErrNotFound) {
			return err
		}
		// Of the nodes that race to do this, the setting lets one through.
		next := space.Setting{Name: generationSetting, Value: current.Value.Value + 1}
		setting, settingErr := space.NewWrite(next, space.Unique(generationSetting))
		token, tokenErr := n.putAdmin(next.Value)
		if err := cmp.Or(settingErr, tokenErr); err != nil {
			return err
		}
		var advance space.Op = setting
		if current.ID != 0 {
			advance = space.UpdateOp{ID: current.ID, Version: current.Version, Set: setting.Fields}
		}
		_, err = space.Do(ctx, space.OnPlatform(n.system), advance, token)
		if err != nil && !errors.Is(err, space.ErrConflict) && !errors.Is(err, space.ErrExists) {
			return err
		}
	}
	return nil
}

// URL returns the admin URL, which is a secret.
func (n *Node) URL() string {
	url := client.URL{Token: n.adminToken(), Addresses: n.addresses()}
	if slices.ContainsFunc(url.Addresses, func(a string) bool { return !client.IsLoopback(a) }) {
		url.CA = n.identity.Fingerprint()
	}
	return url.String()
}

// saveAdminURL brings admin.url up to date.
func (n *Node) saveAdminURL() error {
	if generation := n.generation.Load(); generation != n.dir.self.AdminGeneration {
		n.dir.self.AdminGeneration = generation
		if err := n.dir.saveIdentity(); err != nil {
			return err
		}
	}
	return n.dir.ensure(AdminURLFile, []byte(n.URL()+"\n"))
}
