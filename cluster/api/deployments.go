package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

// settlePatience is how long a request waits for workers to start or stop.
const settlePatience = 30 * time.Second

// A DeployRequest is a descriptor, with all that it refers to.
type DeployRequest struct {
	Descriptor  string            `json:"descriptor" doc:"The descriptor's text."`
	Filename    string            `json:"filename,omitempty" doc:"Its extension gives the format. The default is descriptor.yaml."`
	Files       map[string]string `json:"files,omitempty" doc:"Text files, by relative path."`
	BinaryFiles map[string][]byte `json:"binary_files,omitempty" doc:"Other files, in base64."`
	Variables   map[string]string `json:"variables,omitempty" doc:"The values of ${NAME}."`
	Consume     []string          `json:"consume,omitempty" doc:"For a rule file, the types whose originals are dropped."`
	DryRun      bool              `json:"dry_run,omitempty" doc:"Change nothing."`
}

// A DeployResult says what a deploy changed, or would.
type DeployResult struct {
	Name    string              `json:"name"`
	Changes []grid.Change       `json:"changes"`
	Notes   []string            `json:"notes,omitempty"`
	Status  []grid.WorkerStatus `json:"status,omitempty"`
}

// A ScaleRequest sets a worker's instances.
type ScaleRequest struct {
	Instances *int `json:"instances,omitempty" doc:"Leave it out to return to what the descriptor says."`
}

// A WorkflowDiagram is a workflow with its counts, and as Mermaid.
type WorkflowDiagram struct {
	grid.Workflow
	Mermaid string `json:"mermaid"`
}

type deploymentPath struct {
	Name string `path:"name"`
}

type workerPath struct {
	Name   string `path:"name"`
	Worker string `path:"worker"`
}

func (p *workerPath) target() string { return p.Name + "/" + p.Worker }

// deployments serves the operations on deployments. They can be repeated as
// they are, so they do not use the Idempotency-Key.
type deployments struct{ node Node }

func (d deployments) space(ctx context.Context) space.Space { return d.node.tokenSpace(ctx) }

func deploymentOperation[I, O any](api huma.API, method, path, id, summary string, handle func(context.Context, *I) (*O, error)) {
	huma.Register(api, huma.Operation{OperationID: id, Method: method, Path: "/v1" + path, Summary: summary, Tags: []string{"Deployments"}}, handle)
}

func registerDeployments(api huma.API, node Node) {
	d := deployments{node}
	const one, worker = "/deployments/{name}", "/deployments/{name}/workers/{worker}"
	deploymentOperation(api, http.MethodPost, "/deployments", "deploy", "Deploy a descriptor, and wait for its workers",
		func(ctx context.Context, in *body[DeployRequest]) (*body[DeployResult], error) {
			return respond(d.deploy(ctx, &in.Body))
		})
	deploymentOperation(api, http.MethodGet, "/deployments", "list-deployments", "Describe all workers",
		func(ctx context.Context, _ *struct{}) (*body[[]grid.WorkerStatus], error) {
			return respondAll(grid.Status(ctx, d.space(ctx), ""))
		})
	deploymentOperation(api, http.MethodGet, one, "get-deployment", "Describe a deployment's workers",
		func(ctx context.Context, in *deploymentPath) (*body[[]grid.WorkerStatus], error) {
			return respondAll(grid.Status(ctx, d.space(ctx), in.Name))
		})
	deploymentOperation(api, http.MethodDelete, one, "undeploy", "Remove a deployment, and keep its entries",
		func(ctx context.Context, in *deploymentPath) (*body[[]grid.Change], error) {
			return respondAll(grid.Undeploy(ctx, d.space(ctx), in.Name))
		})
	deploymentOperation(api, http.MethodGet, one+"/workflows", "list-workflows", "Describe a deployment's workflows",
		func(ctx context.Context, in *deploymentPath) (*body[[]WorkflowDiagram], error) {
			return respondAll(d.diagrams(ctx, in.Name))
		})
	deploymentOperation(api, http.MethodGet, "/hosts", "list-hosts", "List the hosts",
		func(ctx context.Context, _ *struct{}) (*body[[]grid.HostStatus], error) {
			return respondAll(grid.Hosts(ctx, d.space(ctx)))
		})
	deploymentOperation(api, http.MethodGet, one+"/logs", "get-deployment-logs", "Read a deployment's logs",
		func(ctx context.Context, in *deploymentPath) (*body[[]grid.LogLine], error) {
			return respondAll(grid.Logs(ctx, d.space(ctx), in.Name))
		})
	deploymentOperation(api, http.MethodGet, worker+"/logs", "get-worker-logs", "Read a worker's log",
		func(ctx context.Context, in *workerPath) (*body[[]grid.LogLine], error) {
			return respondAll(grid.Logs(ctx, d.space(ctx), in.target()))
		})
	deploymentOperation(api, http.MethodPost, worker+"/scale", "scale-worker", "Set a worker's instances", d.scale)
	d.registerSteering(api, "pause", "Pause", grid.Pause)
	d.registerSteering(api, "resume", "Resume", grid.Resume)
}

// respondAll is respond for a list, which is [] and not null if it is empty.
func respondAll[T any](list []T, err error) (*body[[]T], error) {
	return respond(append([]T{}, list...), err)
}

func (d deployments) registerSteering(api huma.API, verb, title string, steer func(context.Context, space.Space, string) error) {
	deploymentOperation(api, http.MethodPost, "/deployments/{name}/"+verb, verb+"-deployment", title+" all of a deployment",
		func(ctx context.Context, in *deploymentPath) (*body[[]grid.WorkerStatus], error) {
			return respondAll(d.settle(ctx, in.Name, steer(ctx, d.space(ctx), in.Name)))
		})
	deploymentOperation(api, http.MethodPost, "/deployments/{name}/workers/{worker}/"+verb, verb+"-worker", title+" a worker",
		func(ctx context.Context, in *workerPath) (*body[[]grid.WorkerStatus], error) {
			return respondAll(d.settle(ctx, in.Name, steer(ctx, d.space(ctx), in.target())))
		})
}

type scaleInput struct {
	Name   string `path:"name"`
	Worker string `path:"worker"`
	Body   ScaleRequest
}

func (d deployments) scale(ctx context.Context, in *scaleInput) (*body[[]grid.WorkerStatus], error) {
	s, target := d.space(ctx), in.Name+"/"+in.Worker
	if in.Body.Instances == nil {
		return respondAll(d.settle(ctx, in.Name, grid.Unscale(ctx, s, target)))
	}
	return respondAll(d.settle(ctx, in.Name, grid.Scale(ctx, s, target, *in.Body.Instances)))
}

// settle returns a deployment's status after a change, unless that has failed.
func (d deployments) settle(ctx context.Context, name string, failure error) ([]grid.WorkerStatus, error) {
	if failure != nil {
		return nil, failure
	}
	waiting, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	status, err := grid.Await(waiting, d.space(ctx), name)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil // the status says how far it has come
	}
	return status, err
}

func (d deployments) deploy(ctx context.Context, request *DeployRequest) (DeployResult, error) {
	if token := caller(ctx); !token.Grants.Deploy && !token.Grants.Admin {
		return DeployResult{}, space.ErrDenied.Errorf("token %q lacks the deploy grant", token.Name)
	}
	plan, err := request.load(d.node.Loader)
	if err != nil {
		return DeployResult{}, space.ErrInvalid.Errorf("%v", err)
	}
	result := DeployResult{Name: plan.Name, Notes: plan.Notes}
	if request.DryRun {
		result.Changes, err = grid.Preview(ctx, d.space(ctx), plan)
	} else {
		result.Changes, err = grid.Deploy(ctx, d.space(ctx), plan)
		result.Status, err = d.settle(ctx, plan.Name, err)
	}
	result.Changes = append([]grid.Change{}, result.Changes...)
	return result, err
}

func (r *DeployRequest) load(loader *descriptor.Loader) (_ *grid.Plan, err error) {
	source := descriptor.Source{File: cmp.Or(r.Filename, "descriptor.yaml"), Variables: r.Variables, Consume: r.Consume}
	files := map[string][]byte{}
	for name, text := range r.Files {
		files[name] = []byte(text)
	}
	maps.Copy(files, r.BinaryFiles)
	// The text has been decoded, and the mark overrides any encoding that it declares.
	files[source.File] = []byte("\uFEFF" + strings.TrimPrefix(r.Descriptor, "\uFEFF"))
	if source.Files, err = descriptor.FS(files); err != nil {
		return nil, err
	}
	return loader.Load(source)
}

func (d deployments) diagrams(ctx context.Context, name string) (diagrams []WorkflowDiagram, _ error) {
	workflows, err := grid.Workflows(ctx, d.space(ctx), name)
	for _, w := range workflows {
		diagrams = append(diagrams, WorkflowDiagram{w, workflow.Mermaid(&w)})
	}
	return diagrams, err
}
