package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

const (
	century = 100 * 365 * 24 * time.Hour
	// confidential is in the entries that populate writes.
	confidential = "c0nfidential"
	// hostSecret is the value of everything.yaml's ${secret:FIXTURE_KEY}.
	hostSecret = "the-value-of-a-secret"
)

// An operator drives one cluster through Go and the CLI.
type operator struct {
	t   *testing.T
	url string
	space.Space
}

func newOperator(t *testing.T, url string) operator {
	return operator{t, url, clustertest.Dial(t, url)}
}

func (o operator) try(args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(o.t.Context(), clustertest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "space", args...)
	var out, said bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "SPACE_URL="+o.url), &out, &said
	err = cmd.Run()
	return out.String(), said.String(), err
}

// run runs a command line, whose arguments have no spaces, that must succeed.
func (o operator) run(line string) string {
	o.t.Helper()
	stdout, stderr, err := o.try(strings.Fields(line)...)
	if err != nil {
		o.t.Fatalf("space %s: %v\n%s", line, err, stderr)
	}
	return strings.TrimSpace(stdout)
}

func (o operator) do(cmd space.Command) space.Result {
	o.t.Helper()
	reply, err := o.Do(o.t.Context(), cmd)
	if err != nil {
		o.t.Fatal(err)
	}
	return reply.Last()
}

func (o operator) ops(ops ...space.Op) space.Result {
	o.t.Helper()
	return o.do(space.Command{Ops: ops})
}

// held is what populate leaves open.
type held struct {
	Ready, Dead space.ID
	Claim       space.Claim
	Txn         space.Txn
	Queue       string
}

// populate adds one of each kind of state to a space that runs everything.yaml.
// The name keeps one call's apart from another's.
func (o operator) populate(name string) (h held) {
	o.t.Helper()
	fields := space.NewFields(space.F("batch", space.String(name)), space.F("note", space.String(confidential)))
	claim := func(typeName string) space.Claim {
		search := space.Find(space.Match(typeName, space.Eq("batch", name)), 1)
		return o.ops(space.WriteOp{Type: typeName, Fields: fields}, space.ClaimOp{Search: search, Lease: century}).Entries[0].Claim()
	}
	h.Queue = "queue-" + name
	o.ops(space.SubscribeOp{Name: h.Queue, Templates: []space.Template{space.Match("Plain", space.Eq("batch", name))}, Durable: true})
	h.Ready = o.ops(space.WriteOp{Type: "Plain", Fields: fields, Key: "k", Unique: name, Priority: 3, TTL: century}).ID
	o.ops(space.WriteOp{Type: "Delayed", Fields: fields, Delay: century})
	o.ops(space.FailOp{Claim: claim("Resting"), Backoff: century})
	doomed := claim("Doomed")
	o.ops(space.FailOp{Claim: doomed, Permanent: true, Error: "for good"})
	h.Dead, h.Claim, h.Txn = doomed.ID, claim("Held"), o.ops(space.BeginOp{Lease: century}).Txn
	o.do(space.Command{Txn: h.Txn, Ops: []space.Op{space.WriteOp{Type: "Staged", Fields: fields}}})
	o.do(space.Command{IdempotencyKey: name, Ops: []space.Op{space.WriteOp{Type: "Once", Fields: fields}}})
	for _, line := range []string{
		"write Order state=NEW steps=0 ref=NAME", "read Order ref=NAME state=PENDING --wait 2m",
		"write Notice ref=NAME", "read Notified --wait 2m ref=NAME", "write Tick n=1",
		"registry create NAME --lifecycle api note=" + confidential, "registry promote NAME", "write Activity ref=NAME note=" + confidential,
	} {
		o.run(strings.ReplaceAll(line, "NAME", name))
	}
	return h
}
