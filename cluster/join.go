package cluster

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func (n *Node) operations() api.Operations {
	return api.Operations{Members: n.Members, Admit: n.admit, Metrics: n.replica.Metrics()}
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
func (n *Node) admit(applicant api.Applicant) (api.Admission, error) {
	if client.IsLoopback(applicant.Address) != client.IsLoopback(n.config.Advertise) {
		return api.Admission{}, space.ErrInvalid.Errorf("nodes at %s and %s cannot reach each other: set --listen on the one that is on loopback",
			applicant.Address, n.config.Advertise)
	}
	return api.Admission{Secret: n.identity.Secret(), Members: n.addresses()}, nil
}
