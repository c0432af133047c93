package api

import (
	"cmp"
	"context"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/feed"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

// An opRequest is one of the space's operations as JSON. Each type here stands
// for the space.Op of the like name, which documents it. The space is for
// looking up declared types.
type opRequest interface {
	op(ctx context.Context, s space.Space) (space.Op, error)
}

type opWrite struct {
	Type     string    `json:"type"`
	Fields   rawFields `json:"fields,omitzero"`
	TTL      duration  `json:"ttl,omitzero" doc:"Remove the entry after this time, such as 1h."`
	Delay    duration  `json:"delay,omitzero" doc:"Hide the entry for this time."`
	Priority int16     `json:"priority,omitempty" minimum:"-32768" maximum:"32767" doc:"Higher comes first."`
	Key      string    `json:"key,omitempty" doc:"The entries of one key are claimed one at a time."`
	Unique   string    `json:"unique,omitempty" doc:"Refuse, with 409, while another entry of the type has this value."`
	Replace  bool      `json:"replace,omitempty" doc:"Replace that entry instead."`
}

func (r opWrite) write() (space.WriteOp, error) {
	fields, err := r.Fields.parse()
	return space.WriteOp{
		Type: r.Type, Fields: fields, TTL: r.TTL.Duration, Delay: r.Delay.Duration,
		Priority: r.Priority, Key: r.Key, Unique: r.Unique, Replace: r.Replace,
	}, err
}

func (r opWrite) op(context.Context, space.Space) (space.Op, error) { return r.write() }

type opRead struct {
	Search
	After  string `json:"after,omitempty" doc:"The next of the page before."`
	Status string `json:"status,omitempty" doc:"Some of ready (the default), claimed, delayed, backing-off and dead; or live, or any."`
	Trail  bool   `json:"trail,omitempty" doc:"Include each entry's latest steps and failures."`
}

func (r opRead) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.templates(ctx, s)
	after, afterErr := parseNumber[space.Position]("a position", r.After)
	status, statusErr := manage.ParseStatus(r.Status)
	return space.ReadOp{Search: r.of(templates), After: after, Status: status, Trail: r.Trail}, cmp.Or(err, afterErr, statusErr)
}

type opTake struct{ Search }

func (r opTake) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.removable(ctx, s)
	return space.TakeOp{Search: r.of(templates)}, err
}

type opClaim struct {
	Search
	Lease    duration `json:"lease,omitzero" doc:"How long the claim lasts unless renewed. The default is 10s."`
	Worker   string   `json:"worker,omitempty" doc:"The claimer's name, for the entries' trails."`
	Attempts int      `json:"attempts,omitempty" doc:"Make an entry dead when this many claims of it have failed or lapsed."`
	Limit    int      `json:"limit,omitempty" doc:"The most entries that this worker may hold at one time."`
}

func (r opClaim) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.removable(ctx, s)
	return space.ClaimOp{Search: r.of(templates), Lease: r.Lease.Duration, Worker: r.Worker, Attempts: r.Attempts, Limit: r.Limit}, err
}

type opCount struct {
	Selection
	Status string `json:"status,omitempty" doc:"As in a read."`
}

func (r opCount) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.templates(ctx, s)
	status, statusErr := manage.ParseStatus(r.Status)
	return space.CountOp{Templates: templates, Status: status}, cmp.Or(err, statusErr)
}

type opClear opCount

func (r opClear) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.removable(ctx, s)
	status, statusErr := manage.ParseStatus(r.Status)
	return space.ClearOp{Templates: templates, Status: status}, cmp.Or(err, statusErr)
}

type opComplete struct {
	Claim string `json:"claim"`
}

func (r opComplete) op(context.Context, space.Space) (space.Op, error) {
	claim, err := space.ParseClaim(r.Claim)
	return space.CompleteOp{Claim: claim}, err
}

type opRelease opComplete

func (r opRelease) op(context.Context, space.Space) (space.Op, error) {
	claim, err := space.ParseClaim(r.Claim)
	return space.ReleaseOp{Claim: claim}, err
}

type opAdvance struct {
	Claim string    `json:"claim"`
	Set   rawFields `json:"set"`
}

func (r opAdvance) op(context.Context, space.Space) (space.Op, error) {
	claim, err := space.ParseClaim(r.Claim)
	set, setErr := r.Set.parse()
	return space.AdvanceOp{Claim: claim, Set: set}, cmp.Or(err, setErr)
}

type opFail struct {
	Claim     string   `json:"claim"`
	Error     string   `json:"error,omitempty"`
	Backoff   duration `json:"backoff,omitzero" doc:"Hide the entry for this time."`
	Permanent bool     `json:"permanent,omitempty" doc:"Make the entry dead at once."`
}

func (r opFail) op(context.Context, space.Space) (space.Op, error) {
	claim, err := space.ParseClaim(r.Claim)
	return space.FailOp{Claim: claim, Error: r.Error, Backoff: r.Backoff.Duration, Permanent: r.Permanent}, err
}

type opRenew struct {
	Claim string   `json:"claim"`
	Lease duration `json:"lease,omitzero" doc:"The default is the lease that it was made with."`
}

func (r opRenew) op(context.Context, space.Space) (space.Op, error) {
	claim, err := space.ParseClaim(r.Claim)
	return space.RenewOp{Claim: claim, Lease: r.Lease.Duration}, err
}

type opUpdate struct {
	ID      string    `json:"id"`
	Version uint32    `json:"version,omitempty" doc:"Refuse, with 409, unless the entry has this version."`
	Set     rawFields `json:"set"`
	Replace bool      `json:"replace,omitempty" doc:"Drop the other fields."`
}

func (r opUpdate) op(context.Context, space.Space) (space.Op, error) {
	id, err := space.ParseID(r.ID)
	set, setErr := r.Set.parse()
	return space.UpdateOp{ID: id, Version: r.Version, Set: set, Replace: r.Replace}, cmp.Or(err, setErr)
}

type opCheck struct {
	ID      string `json:"id"`
	Version uint32 `json:"version,omitempty" doc:"Refuse, with 409, unless the entry has this version."`
}

func (r opCheck) op(context.Context, space.Space) (space.Op, error) {
	id, err := space.ParseID(r.ID)
	return space.CheckOp{ID: id, Version: r.Version}, err
}

type opCancel opCheck

func (r opCancel) op(context.Context, space.Space) (space.Op, error) {
	id, err := space.ParseID(r.ID)
	return space.CancelOp{ID: id, Version: r.Version}, err
}

type opExtend struct {
	ID  string   `json:"id"`
	TTL duration `json:"ttl" doc:"From now. 0s is no limit."`
}

func (r opExtend) op(context.Context, space.Space) (space.Op, error) {
	id, err := space.ParseID(r.ID)
	return space.ExtendOp{ID: id, TTL: r.TTL.Duration}, err
}

type opRevive struct {
	ID string `json:"id"`
}

func (r opRevive) op(context.Context, space.Space) (space.Op, error) {
	id, err := space.ParseID(r.ID)
	return space.ReviveOp{ID: id}, err
}

type opBegin struct {
	Lease duration `json:"lease,omitzero" doc:"It aborts unless it ends, or is renewed, in this time. The default is 10s."`
}

func (r opBegin) op(context.Context, space.Space) (space.Op, error) {
	return space.BeginOp{Lease: r.Lease.Duration}, nil
}

type opRenewTxn struct {
	Txn   string   `json:"txn"`
	Lease duration `json:"lease,omitzero"`
}

func (r opRenewTxn) op(context.Context, space.Space) (space.Op, error) {
	txn, err := parseTxn(r.Txn)
	return space.RenewTxnOp{Txn: txn, Lease: r.Lease.Duration}, err
}

type opCommit struct {
	Txn string `json:"txn"`
}

func (r opCommit) op(context.Context, space.Space) (space.Op, error) {
	txn, err := parseTxn(r.Txn)
	return space.CommitOp{Txn: txn}, err
}

type opAbort opCommit

func (r opAbort) op(context.Context, space.Space) (space.Op, error) {
	txn, err := parseTxn(r.Txn)
	return space.AbortOp{Txn: txn}, err
}

type opSubscribe struct {
	Selection
	Name     string   `json:"name" doc:"The queue to search for the changes."`
	On       string   `json:"on,omitempty" doc:"As in a watch."`
	Lease    duration `json:"lease,omitzero" doc:"It ends unless it is made again in this time. The default is 5m."`
	Existing bool     `json:"existing,omitempty" doc:"Begin with the entries that already match."`
	Renew    bool     `json:"renew,omitempty" doc:"Refuse, with 404, if it has ended."`
}

func (r opSubscribe) op(ctx context.Context, s space.Space) (space.Op, error) {
	templates, err := r.templates(ctx, s)
	on, onErr := manage.ParseChanges(r.On)
	// Without a lease it would last as long as the node's own session.
	lease := cmp.Or(r.Lease.Duration, feed.DefaultKeep)
	return space.SubscribeOp{Name: r.Name, Templates: templates, On: on, Lease: lease, Existing: r.Existing, Renew: r.Renew}, cmp.Or(err, onErr)
}

type opUnsubscribe struct {
	Name string `json:"name"`
}

func (r opUnsubscribe) op(context.Context, space.Space) (space.Op, error) {
	return space.UnsubscribeOp{Name: r.Name}, nil
}

type opTrim struct {
	Queue   string `json:"queue"`
	Through string `json:"through" doc:"The next of a read of the queue."`
}

func (r opTrim) op(context.Context, space.Space) (space.Op, error) {
	through, err := parseNumber[space.Position]("a position", r.Through)
	return space.TrimOp{Queue: r.Queue, Through: through}, err
}
