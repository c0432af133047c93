package deploy

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/parser"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

func TestManifestsAreYAML(t *testing.T) {
	for _, file := range []string{"statefulset.yaml", "alerts.yaml"} {
		if _, err := parser.ParseFile(file, 0); err != nil {
			t.Error(err)
		}
	}
}

func TestAlertsUseMetricsThatExist(t *testing.T) {
	var exported []byte
	for _, node := range clustertest.StartMany(t, 2, cluster.Config{}) {
		credentials, _, _ := strings.Cut(strings.TrimPrefix(node.URL(), "space://"), "@")
		response, err := http.Get("http://:" + credentials + "@" + node.Address() + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil {
			t.Fatal(err)
		}
		exported = append(exported, body...)
	}
	alerts, err := os.ReadFile("alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`space_\w+`).FindAllString(string(alerts), -1) {
		if !regexp.MustCompile(`(?m)^` + name + `\b`).Match(exported) {
			t.Errorf("no node exports %s", name)
		}
	}
}
