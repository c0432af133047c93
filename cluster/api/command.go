package api

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
)

// opChoice is one operation of a command: exactly one field is set.
type opChoice struct {
	Write       *opWrite       `json:"write,omitempty"`
	Read        *opRead        `json:"read,omitempty"`
	Take        *opTake        `json:"take,omitempty"`
	Claim       *opClaim       `json:"claim,omitempty"`
	Count       *opCount       `json:"count,omitempty"`
	Clear       *opClear       `json:"clear,omitempty"`
	Complete    *opComplete    `json:"complete,omitempty"`
	Advance     *opAdvance     `json:"advance,omitempty"`
	Fail        *opFail        `json:"fail,omitempty"`
	Release     *opRelease     `json:"release,omitempty"`
	Renew       *opRenew       `json:"renew,omitempty"`
	Update      *opUpdate      `json:"update,omitempty"`
	Check       *opCheck       `json:"check,omitempty"`
	Cancel      *opCancel      `json:"cancel,omitempty"`
	Extend      *opExtend      `json:"extend,omitempty"`
	Revive      *opRevive      `json:"revive,omitempty"`
	Begin       *opBegin       `json:"begin,omitempty"`
	Prolong     *opRenewTxn    `json:"prolong,omitempty"`
	Commit      *opCommit      `json:"commit,omitempty"`
	Abort       *opAbort       `json:"abort,omitempty"`
	Subscribe   *opSubscribe   `json:"subscribe,omitempty"`
	Unsubscribe *opUnsubscribe `json:"unsubscribe,omitempty"`
	Trim        *opTrim        `json:"trim,omitempty"`
}

func (c opChoice) op(ctx context.Context, s space.Space) (space.Op, error) {
	var chosen []opRequest
	fields := reflect.ValueOf(c)
	for i := range fields.NumField() { // Value.Fields would describe each field, at several times the cost
		if field := fields.Field(i); !field.IsNil() {
			request, _ := reflect.TypeAssert[opRequest](field)
			chosen = append(chosen, request)
		}
	}
	if len(chosen) != 1 {
		return nil, space.ErrInvalid.Errorf(`an operation is an object with one key, such as "write"`)
	}
	return chosen[0].op(ctx, s)
}

func registerOperations(api huma.API, node Node) {
	postOp[opWrite](api, node, "write", "Store an entry")
	postOp[opRead](api, node, "read", "Return entries, and leave them")
	postOp[opTake](api, node, "take", "Remove entries, and return them")
	postOp[opClaim](api, node, "claim", "Hide entries until their claims are settled, or lapse")
	postOp[opCount](api, node, "count", "Count entries")
	postOp[opClear](api, node, "clear", "Cancel every match")
	postOp[opComplete](api, node, "complete", "Remove a claimed entry")
	postOp[opAdvance](api, node, "advance", "End a claim by merging fields into its entry")
	postOp[opFail](api, node, "fail", "End a claim as a failed attempt")
	postOp[opRelease](api, node, "release", "End a claim without spending an attempt")
	postOp[opRenew](api, node, "renew", "Renew a claim, and those made with it")
	postOp[opUpdate](api, node, "update", "Change the fields of an entry that nobody holds")
	postOp[opCheck](api, node, "check", "Refuse unless an entry exists, with a version")
	postOp[opCancel](api, node, "cancel", "Remove an entry, whatever its status")
	postOp[opExtend](api, node, "extend", "Change when an entry expires")
	postOp[opRevive](api, node, "revive", "Make a dead entry ready")
	postOp[opBegin](api, node, "begin", "Open a transaction")
	postOp[opRenewTxn](api, node, "prolong", "Renew a transaction")
	postOp[opCommit](api, node, "commit", "Commit a transaction")
	postOp[opAbort](api, node, "abort", "Abort a transaction")
	postOp[opSubscribe](api, node, "subscribe", "Copy changes into a queue, or renew that")
	postOp[opUnsubscribe](api, node, "unsubscribe", "End a subscription")
	postOp[opTrim](api, node, "trim", "Drop the front of a subscription's queue")

	type command struct {
		Ops []opChoice `json:"ops" minItems:"1"`
	}
	type reply struct {
		Results []opResult `json:"results"`
	}
	huma.Register(api, spaceOperation(http.MethodPost, "/v1/command", "command", "Apply several operations, all or none"),
		func(ctx context.Context, in *opInput[command]) (*body[reply], error) {
			results, err := applyOps(ctx, node.callerSpace(ctx), in.Wait.Duration, in.Txn, in.Body.Ops...)
			return respond(reply{results}, err)
		})
}

func spaceOperation(method, path, id, summary string) huma.Operation {
	// A mistyped condition must not widen a search.
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, Tags: []string{"Space"}, RejectUnknownQueryParameters: true}
}

type opInput[T any] struct {
	Wait duration `query:"wait" doc:"How long a read, take or claim, as the last operation, waits for a match."`
	Txn  string   `query:"txn" doc:"The transaction to run in."`
	Body T
}

func postOp[T opRequest](api huma.API, node Node, name, summary string) {
	huma.Register(api, spaceOperation(http.MethodPost, "/v1/"+name, name, summary), func(ctx context.Context, in *opInput[T]) (*body[opResult], error) {
		return onlyResult(applyOps(ctx, node.callerSpace(ctx), in.Wait.Duration, in.Txn, in.Body))
	})
}

func onlyResult(results []opResult, err error) (*body[opResult], error) {
	if err != nil {
		return nil, refuse(err)
	}
	return respond(results[0], nil)
}

func applyOps[T opRequest](ctx context.Context, s space.Space, wait time.Duration, txn string, requests ...T) (_ []opResult, err error) {
	cmd := space.Command{Wait: wait, Ops: make([]space.Op, len(requests))}
	if cmd.Txn, err = parseTxn(txn); err != nil {
		return nil, err
	}
	at := func(i int, err error) error {
		if len(requests) == 1 || codeOf(err) == space.ErrUnavailable {
			return err
		}
		return fmt.Errorf("ops[%d]: %w", i, err)
	}
	for i, request := range requests {
		if cmd.Ops[i], err = request.op(ctx, s); err != nil {
			return nil, at(i, err)
		}
	}
	reply, err := s.Do(ctx, cmd)
	if err != nil {
		return nil, at(space.AsError(err).Op, err)
	}
	results := make([]opResult, len(cmd.Ops))
	for i, op := range cmd.Ops {
		results[i] = resultOf(op, reply.Results[i])
	}
	return results, nil
}

// opResult is space.Result. Each operation sets only its own parts.
type opResult struct {
	Entries []space.Entry `json:"entries,omitzero" doc:"Of a read, take or claim. Empty if nothing matched in time."`
	More    bool          `json:"more,omitempty" doc:"More entries may match."`
	Next    string        `json:"next,omitempty" doc:"Of a read: the after for the next page."`
	ID      string        `json:"id,omitempty"`
	Version uint32        `json:"version,omitempty"`
	Count   *int64        `json:"count,omitempty"`
	Txn     string        `json:"txn,omitempty"`
}

func resultOf(op space.Op, r space.Result) opResult {
	result := opResult{More: r.More, ID: formatNumber(r.ID), Version: r.Version, Txn: formatNumber(r.Txn)}
	if _, searches := space.SearchOf(op); searches {
		result.Entries = append([]space.Entry{}, r.Entries...)
	}
	switch op.(type) {
	case space.CountOp, space.ClearOp, space.SubscribeOp:
		result.Count = &r.Count
	case space.ReadOp:
		if n := len(r.Entries); n > 0 {
			result.Next = formatNumber(r.Entries[n-1].Position())
		}
	}
	return result
}
