package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var deploymentSizes, registrySizes = []int{10, 100}, []int{1000, 10_000}

var platformFeatures = []wideFeature{
	// The size is the workers or rules of one deployment.
	{"DeployWorkers", deploymentSizes, deployJobs(manyWorkers)},
	{"DeployRules", deploymentSizes, deployJobs(manyRules)},
	{"StatusWorkers", deploymentSizes, statusJobs(manyWorkers)},
	{"StatusRules", deploymentSizes, statusJobs(manyRules)},

	// The size is the artifacts in the registry, or the events of one.
	{"ArtifactUpdate", registrySizes, artifactUpdateJobs},
	{"ArtifactList", registrySizes, func(n *wideNode, size int) func(int) wideJob {
		n.fillRegistry(size, size)
		return always(wideJob{
			want: size, mark: itemText,
			inGo: func() int { return len(orFail(registry.List(n.Context(), n.space, registry.Filter{}))(n)) },
			cli:  n.command("registry", "list"),
			http: n.request("GET /v1/registry/artifacts", ""),
		})
	}},
	{"ArtifactHistory", registrySizes, func(n *wideNode, size int) func(int) wideJob {
		n.fillRegistry(1, size)
		return always(wideJob{
			want: size, mark: `"a0"`,
			inGo: func() int { return len(orFail(registry.History(n.Context(), n.space, "a0"))(n)) },
			cli:  n.command("registry", "history", "a0"),
			http: n.request("GET /v1/registry/artifacts/a0/history", ""),
		})
	}},

	// The size is the items of a map.
	{"CollectionGet", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fillCollection(size)
		return func(run int) wideJob {
			i := scatter(run, size)
			key := strconv.Itoa(i)
			return wideJob{
				want: 1, mark: `"n":` + key + ",",
				inGo: func() int {
					n.expect("as the key", int(orFail(collection.Get(n.Context(), n.space, "latest", space.String(key)))(n).Fields.Get("n").Int()), i)
					return 1
				},
				cli:  n.command("collection", "show", "latest", key),
				http: n.request("GET /v1/collections/latest/item?key="+key, ""),
			}
		}
	}},
	{"CollectionRead", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fillCollection(size)
		return always(wideJob{
			want: size, mark: itemText,
			inGo: func() int { return len(orFail(collection.Read(n.Context(), n.space, "latest", collection.Query{}))(n)) },
			cli:  n.command("collection", "show", "latest"),
			http: n.request("GET /v1/collections/latest", ""),
		})
	}},

	// The size is the events, or the entries in the space.
	{"RulesTest", bulkSizes, rulesTestJobs},
	{"Backup", storeSizes, backupJobs},
}

const (
	wideRuleFile = "tens.siddhi"
	wideRule     = "define stream Item (n long, text string); from Item#window.lengthBatch(10) select sum(n) as total insert into Ten;"
)

func manyWorkers(count int) string {
	return "workers:\n" + joined(count, "\n", func(i int) string {
		return fmt.Sprintf("  w%d: {take: {type: Job%[1]d}, set: {done: true}, write: Done}", i)
	})
}

func manyRules(count int) string {
	return "rules:\n" + joined(count, "\n", func(i int) string { return fmt.Sprintf("  r%d: %s", i, wideRuleFile) })
}

// saveDescriptor returns the path of a descriptor, which has wideRule beside it.
func (n *wideNode) saveDescriptor(text string) string {
	dir := n.TempDir()
	for name, data := range map[string]string{"wide.yaml": text, wideRuleFile: wideRule} {
		orFail(0, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))(n)
	}
	return filepath.Join(dir, "wide.yaml")
}

// deploy returns how many changes it has made, once the workers run.
func (n *wideNode) deploy(path string) int {
	plan := orFail(cluster.Loader().Load(descriptor.Source{Files: os.DirFS(filepath.Dir(path)), File: filepath.Base(path)}))(n)
	changes := orFail(grid.Deploy(n.Context(), n.space, plan))(n)
	orFail(grid.Await(n.Context(), n.space, plan.Name))(n)
	return len(changes)
}

func (n *wideNode) running(deployment string) (count int) {
	for _, worker := range orFail(grid.Status(n.Context(), n.space, deployment))(n) {
		count += worker.Running
	}
	return count
}

func deployJobs(section func(count int) string) func(*wideNode, int) func(int) wideJob {
	return func(n *wideNode, size int) func(int) wideJob {
		return func(run int) wideJob {
			name := "d" + strconv.Itoa(run) // so that no run finds the workers of the last
			request := api.DeployRequest{Descriptor: "name: " + name + "\n" + section(size), Files: map[string]string{wideRuleFile: wideRule}}
			path := n.saveDescriptor(request.Descriptor)
			return wideJob{
				inGo: func() int { return n.deploy(path) },
				cli:  n.command("deploy", path),
				http: n.request("POST /v1/deployments", string(orFail(json.Marshal(request))(n))),
				after: func() {
					n.expect("running workers", n.running(name), size)
					orFail(grid.Undeploy(n.Context(), n.space, name))(n)
				},
			}
		}
	}
}

func statusJobs(section func(count int) string) func(*wideNode, int) func(int) wideJob {
	return func(n *wideNode, size int) func(int) wideJob {
		n.deploy(n.saveDescriptor("name: wide\n" + section(size)))
		return always(wideJob{
			want: size, mark: `"running":1`,
			inGo: func() int { return n.running("wide") },
			cli:  n.command("status", "wide"),
			http: n.request("GET /v1/deployments/wide", ""),
		})
	}
}

// fillRegistry makes so many changes, of which the first create the artifacts.
func (n *wideNode) fillRegistry(artifacts, changes int) {
	n.deploy(n.saveDescriptor("name: wide\nlifecycles: {api: {initial: New, states: {New: {Promote: Old}, Old: {Demote: New}}}}"))
	n.fill(changes, func(i int) space.WriteOp {
		change := registry.ArtifactChange{Operation: "update", Artifact: "a" + strconv.Itoa(i%artifacts), Fields: item(i).Fields}
		if i < artifacts {
			change.Operation, change.Lifecycle = "create", "api"
		}
		return orFail(space.NewWrite(change))(n)
	})
	clustertest.Await(n, "the last change", func() bool {
		return n.do(space.CountOp{Templates: []space.Template{{Type: "ArtifactChange"}}, Status: space.Live}).Count == 0
	})
}

func artifactUpdateJobs(n *wideNode, size int) func(int) wideJob {
	n.fillRegistry(size, size)
	return func(run int) wideJob {
		name, fields := "a"+strconv.Itoa(scatter(run, size)), space.NewFields(space.F("version", run))
		return wideJob{
			inGo: func() int {
				orFail(registry.Update(n.Context(), n.space, name, fields))(n)
				return 0
			},
			cli:  n.command("registry", "update", name, "version="+strconv.Itoa(run)),
			http: n.request("PATCH /v1/registry/artifacts/"+name, fmt.Sprintf(`{"fields":%s}`, fields)),
			after: func() {
				n.expect("as the version", int(orFail(registry.Get(n.Context(), n.space, name))(n).Fields.Get("version").Int()), run)
			},
		}
	}
}

func (n *wideNode) fillCollection(size int) {
	n.deploy(n.saveDescriptor("name: wide\ncollections: {latest: {from: Item, consume: true, key: n}}"))
	n.fill(size, item)
	clustertest.Await(n, "the last item", func() bool {
		_, err := collection.Get(n.Context(), n.space, "latest", space.Int(int64(size-1)))
		return err == nil
	})
}

func rulesTestJobs(n *wideNode, size int) func(int) wideJob {
	events := "[" + joined(size, ",\n", func(i int) string { return fmt.Sprintf(`{"type":"Item","time":%d,"fields":%s}`, i, item(i).Fields) }) + "]"
	path := filepath.Join(filepath.Dir(n.saveDescriptor("")), wideRuleFile)
	return always(wideJob{
		want: size / 10, mark: `"total":`,
		inGo: func() (rows int) {
			trial := rules.Trial{Rule: rules.Rule{Source: wideRule}, Print: func(space.Fields) error {
				rows++
				return nil
			}}
			orFail(0, trial.Run(n.Context(), space.ReadObjects(strings.NewReader(events))))(n)
			return rows
		},
		cli:  func() []byte { return n.run(events, "rules", "test", path, "--events", "-") },
		http: n.request("POST /v1/rules/test", fmt.Sprintf(`{"file":%q,"source":%q,"events":%s}`, wideRuleFile, wideRule, events)),
	})
}

// backupJobs save and verify a backup.
func backupJobs(n *wideNode, size int) func(int) wideJob {
	n.fill(size, item)
	path := filepath.Join(n.TempDir(), "backup")
	save := func(backup io.ReadCloser) {
		defer backup.Close()
		orFail(cluster.SaveBackup(path, backup))(n)
	}
	return always(wideJob{
		inGo: func() int {
			save(orFail(api.OpenBackup(n.Context(), n.space.URL()))(n))
			return 0
		},
		cli: n.command("backup", path),
		http: func() []byte {
			save(n.open("GET /v1/backup", ""))
			return nil
		},
		after: func() {
			n.expect("entries in the backup", bytes.Count(orFail(os.ReadFile(path))(n), []byte(itemText)), size)
			orFail(0, os.Remove(path))(n)
		},
	})
}
