package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func (n *Node) operations() api.Operations {
	return api.Operations{Members: n.Members, Admit: n.admit, Remove: n.remove, Backup: n.prepareBackup, Metrics: n.replica.Metrics()}
}

// identify gives a new directory its identity, and loads the cluster's.
func (n *Node) identify(ctx context.Context) (err error) {
	self, isNew := &n.dir.self, n.dir.self.ID == ""
	if isNew {
		if *self, err = newIdentity(ctx, n.config); err != nil {
			return err
		}
	}
	if n.config.Secret != "" && n.config.Secret != self.Secret {
		return space.ErrConflict.Errorf("the secret in --secret-file is not that of the cluster that %s belongs to", n.dir.path)
	} else if n.identity, err = auth.NewIdentity(self.Secret); err != nil {
		return err
	}
	n.id, n.seeds = self.ID, slices.Concat(self.Seeds, n.config.Peers)
	if n.generation.Store(self.AdminGeneration); !isNew {
		return nil
	}
	return n.dir.saveIdentity()
}

func newIdentity(ctx context.Context, config Config) (nodeIdentity, error) {
	self := nodeIdentity{Format: dirFormat, ID: rand.Text(), Secret: config.Secret, Seeds: config.Peers}
	switch hasPeers := len(config.Peers) > 0; {
	case hasPeers && config.Join != "":
		return self, space.ErrInvalid.Errorf("give either --peers or --join")
	case hasPeers && config.Secret == "":
		return self, space.ErrInvalid.Errorf("--peers needs --secret-file; make one with `head -c 32 /dev/urandom | base64 >FILE`, and give each node a copy")
	case config.Join != "":
		admission, err := requestAdmission(ctx, config.Join, config.Advertise)
		self.Secret, self.Seeds, self.AdminGeneration = admission.Secret, admission.Members, admission.AdminGeneration
		return self, err
	case !hasPeers:
		self.Secret, self.Seeds, self.Founding = cmp.Or(config.Secret, auth.NewSecret()), nil, true
		if config.Secret != "" {
			// This may be a wiped member of a cluster that lives on. With another
			// admin token, it cannot take that cluster's writes.
			self.AdminGeneration = time.Now().UnixMicro()
		}
	}
	return self, nil
}

// requestAdmission trades an admin URL for the cluster's secret.
func requestAdmission(ctx context.Context, url, advertised string) (admission api.Admission, err error) {
	c, err := client.Dial(ctx, url)
	if err == nil {
		defer c.Close()
		err = api.Call(ctx, c.URL(), http.MethodPost, "/v1/cluster/admissions", api.Applicant{Address: advertised}, &admission)
	}
	if err != nil {
		return admission, fmt.Errorf("cannot join: %w", err)
	}
	return admission, nil
}

// admit answers requestAdmission.
func (n *Node) admit(ctx context.Context, by string, applicant api.Applicant) (api.Admission, error) {
	if client.IsLoopback(applicant.Address) != client.IsLoopback(n.config.Advertise) {
		return api.Admission{}, space.ErrInvalid.Errorf("nodes at %s and %s cannot reach each other: set --listen on the one that is on loopback",
			applicant.Address, n.config.Advertise)
	}
	if _, err := n.record(ctx, by, "hand over the secret", applicant.Address); err != nil {
		return api.Admission{}, err
	}
	return api.Admission{Secret: n.identity.Secret(), Members: n.addresses(), AdminGeneration: n.generation.Load()}, nil
}
