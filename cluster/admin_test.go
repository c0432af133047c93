package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func TestRevokingAdminReplacesItOnEveryNode(t *testing.T) {
	t.Parallel()
	configs := peerConfigs(t)
	nodes := startAll(t, configs)
	check(t, nodes[2].Close())
	leaked := nodes[0].URL()
	must(space.Take[space.Token](t.Context(), space.OnPlatform(nodes[0]), space.WithUnique(cluster.AdminName)))
	nodes[2] = launch(t, configs[2])

	for _, config := range configs {
		var url string
		clustertest.Await(t, "a new admin.url", func() bool {
			url = string(must(os.ReadFile(filepath.Join(config.Dir, cluster.AdminURLFile))))
			return !strings.HasPrefix(url, strings.Split(leaked, "@")[0])
		})
		writeNotes(t, clustertest.Dial(t, url), 1)
	}
	wantNotes(t, nodes[2], 3)
	if _, err := client.Dial(t.Context(), leaked); !errors.Is(err, space.ErrUnauthenticated) {
		t.Errorf("the revoked URL gave %v", err)
	}
}

func TestAWipedFounderRefusesItsOldURL(t *testing.T) {
	t.Parallel()
	old := clustertest.Start(t, cluster.Config{Secret: testSecret, Listen: loopback.Address(t)})
	url := old.URL()
	check(t, old.Close())
	clustertest.Start(t, cluster.Config{Secret: testSecret, Listen: old.Address()})
	if _, err := client.Dial(t.Context(), url); !errors.Is(err, space.ErrUnauthenticated) {
		t.Errorf("the old cluster's URL gave %v", err)
	}
}
