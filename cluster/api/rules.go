package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/cluster/internal/turns"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// A trial runs on the node, so it gets less than a deployed rule.
const (
	ruleTrialState = 64 << 20
	ruleTrialTime  = 10 * time.Second
)

// A RuleFile is a rule to check or test.
type RuleFile struct {
	File    string       `json:"file" doc:"Its name: .vepl for VEPL, else SiddhiQL" example:"errors.siddhi"`
	Source  string       `json:"source"`
	Context vepl.Context `json:"context,omitempty" doc:"For VEPL: chronicle, immediate or strict-immediate"`
}

func (f RuleFile) rule() rules.Rule {
	return rules.Rule{File: f.File, Source: descriptor.Text([]byte(f.Source)), Context: f.Context, MaxState: ruleTrialState}
}

type ruleTrial struct {
	RuleFile
	Events  []space.Fields `json:"events" doc:"Printed entries; one with only a time moves the clock"`
	Observe []string       `json:"observe,omitempty" doc:"The streams to return, in place of the rule's outputs"`
	Trace   bool           `json:"trace,omitempty" doc:"Log each event, capture and match"`
}

type ruleTrialResult struct {
	Entries []space.Fields `json:"entries" doc:"What the rule would write"`
	Log     []string       `json:"log"`
}

func registerRules(api huma.API, _ Node) {
	line := turns.NewLine(ruleTurns, "checks and tests of rules")
	operation := func(verb, summary string) huma.Operation {
		return inTurn(line, huma.Operation{OperationID: verb + "-rule", Method: http.MethodPost, Path: "/v1/rules/" + verb, Summary: summary, Tags: []string{"Rules"}})
	}
	huma.Register(api, operation("check", "Check a rule file"), func(_ context.Context, in *body[RuleFile]) (*body[rules.Summary], error) {
		return respond(rules.Check(in.Body.rule()))
	})
	huma.Register(api, operation("test", "Run a rule file on recorded entries"), func(ctx context.Context, in *body[ruleTrial]) (*body[ruleTrialResult], error) {
		return respond(in.Body.run(ctx))
	})
}

func (t *ruleTrial) run(ctx context.Context) (ruleTrialResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, ruleTrialTime, space.ErrTooLarge.Errorf("the test ran for over %s; use `space rules test`", ruleTrialTime))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	result, size := ruleTrialResult{Entries: []space.Fields{}, Log: []string{}}, 0
	fits := func(n int) bool {
		if size += n; size > space.MaxCommandSize {
			fail(space.ErrTooLarge.Errorf("the result is over the limit of 16 MiB; use `space rules test`"))
		}
		return size <= space.MaxCommandSize
	}
	trial := rules.Trial{Rule: t.rule(), Observe: t.Observe, Trace: t.Trace}
	trial.Print = func(entry space.Fields) error {
		if fits(entry.Size()) {
			result.Entries = append(result.Entries, entry)
		}
		return nil
	}
	trial.Log = func(line string) {
		if fits(len(line) + 1) {
			result.Log = append(result.Log, line)
		}
	}
	err := trial.Run(ctx, func(yield func(space.Object, error) bool) {
		for i, event := range t.Events {
			if !yield(space.Object{Fields: event, Line: i + 1}, nil) {
				return
			}
		}
	})
	return result, err
}
