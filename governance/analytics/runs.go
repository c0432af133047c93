package analytics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// KeptRuns is how many of a script's latest runs its history holds.
const KeptRuns = 100

// An Outcome says how a run went.
type Outcome string

// The outcomes. Only a run that succeeded has changed anything.
const (
	Running   Outcome = "running"
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// Interrupted runs lost their node or their process, and were made again.
	Interrupted Outcome = "interrupted"
)

// A Run is one run of a script.
type Run struct {
	Script string `json:"script"`
	// Number counts the script's runs from 1.
	Number int64   `json:"number"`
	Status Outcome `json:"status"`
	// Tick is when the run was due. It is zero for a run that was asked for.
	Tick time.Time `json:"tick,omitzero"`
	// Missed counts the later ticks that were also due when the run started, and
	// that it stands for too.
	Missed int64 `json:"missed,omitempty"`
	// Started is what this_run() returns.
	Started time.Time `json:"started"`
	Millis  int64     `json:"durationMs"`
	// Written counts the entries that it published.
	Written int64  `json:"written"`
	Error   string `json:"error,omitempty"`
}

// Duration returns how long the run took.
func (r *Run) Duration() time.Duration { return time.Duration(r.Millis) * time.Millisecond }

// A script keeps three kinds of grid.StateEntries, which go when it does.
const (
	progressKind = "script"
	runKind      = "script run"
	requestKind  = "script request"
)

type runRecord struct {
	Owner, Kind string
	// Request is the request that the run answers, if any.
	Request space.ID `space:",omitempty"`
	Run
}

func (runRecord) EntryType() string { return grid.StateEntries }

// A request asks for a run. It stays until the run has ended.
type request struct{ Owner, Kind string }

func (request) EntryType() string { return grid.StateEntries }

func stateOf(owner, kind string, where ...space.Cond) space.Template {
	return space.Match(grid.StateEntries, append(where, space.Eq("owner", owner), space.Eq("kind", kind))...)
}

// RunNow has the leader run a script, after any run that is under way, and waits
// for the end. A run that fails is no error here: see its Status. If ctx ends
// first, the run goes on.
func RunNow(ctx context.Context, s space.Space, name string) (Run, error) {
	declared, err := lookUp(ctx, s, name)
	if err != nil {
		return Run{}, err
	}
	owner := declared.Value.owner()
	ask, err := space.NewWrite(request{owner, requestKind})
	if err != nil {
		return Run{}, err
	}
	stillDeployed := space.CheckOp{ID: declared.ID}
	reply, err := space.Do(ctx, space.OnPlatform(s), stillDeployed, ask)
	if err != nil {
		return Run{}, needsDeploy(err)
	}
	answer := []space.Option{space.Eq("kind", runKind), space.Eq("request", int64(reply.Last().ID)), space.In("status", Succeeded, Failed), space.Wait(time.Second)}
	for {
		if ended, err := space.Read[runRecord](ctx, s, answer...); !errors.Is(err, space.ErrNotFound) {
			return ended.Value.Run, err
		} else if _, err := space.Do(ctx, s, stillDeployed); errors.Is(err, space.ErrNotFound) {
			return Run{}, space.ErrNotFound.Errorf("script %s was deleted before its run ended", name)
		} else if err != nil {
			return Run{}, err
		}
	}
}

// Runs returns a script's history, newest first.
func Runs(ctx context.Context, s space.Space, name string) ([]Run, error) {
	declared, err := lookUp(ctx, s, name)
	if err != nil {
		return nil, err
	}
	return history(ctx, s, declared.Value.owner())
}

func history(ctx context.Context, s space.Space, owner string) ([]Run, error) {
	records, err := space.ReadAll[runRecord](ctx, s, space.Eq("owner", owner), space.Eq("kind", runKind))
	runs := make([]Run, len(records))
	for i := range records {
		runs[i] = records[i].Value.Run
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.Number, a.Number) })
	return runs, err
}

// An Info describes a deployed script.
type Info struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	SQL        string `json:"sql"`
	Cron       string `json:"cron,omitempty"`
	Zone       string `json:"zone,omitempty"`
	Write      string `json:"write,omitempty"`
	// Timeout and Memory are as ParseLimits reads them.
	Timeout string `json:"timeout,omitempty"`
	Memory  string `json:"memory,omitempty"`
	// Next is the next tick. It is zero if there is none.
	Next time.Time `json:"next,omitzero"`
	// LastGood is what last_run() will return.
	LastGood time.Time `json:"lastGood,omitzero"`
	// Tables are its result tables.
	Tables []string `json:"tables"`
	// Runs is its history, newest first. List gives only the newest.
	Runs []Run `json:"runs"`
}

// Show describes a script. If there is none of that name, the error is
// space.ErrNotFound.
func Show(ctx context.Context, s space.Space, name string) (Info, error) {
	declared, err := lookUp(ctx, s, name)
	if err != nil {
		return Info{}, err
	}
	return describe(ctx, s, &declared.Value)
}

// List describes the scripts, sorted by name.
func List(ctx context.Context, s space.Space) ([]Info, error) {
	declared, err := space.ReadAll[declaration](ctx, s)
	if err != nil {
		return nil, needsDeploy(err)
	}
	infos := make([]Info, len(declared))
	for i := range declared {
		if infos[i], err = describe(ctx, s, &declared[i].Value); err != nil {
			return nil, err
		}
		infos[i].Runs = infos[i].Runs[:min(len(infos[i].Runs), 1)]
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, nil
}

func describe(ctx context.Context, s space.Space, d *declaration) (Info, error) {
	state, err := readProgress(ctx, s, d.owner())
	if err != nil && !errors.Is(err, space.ErrNotFound) {
		return Info{}, err
	}
	info := Info{
		Name: d.Name, Deployment: d.Deployment, SQL: d.SQL, Cron: d.Cron, Zone: d.Zone, Write: d.Write,
		LastGood: state.Value.LastGood, Tables: append([]string{}, state.Value.Results.Tables...),
	}
	info.Timeout, info.Memory = d.Texts()
	times, scheduleErr := d.schedule()
	if times != nil {
		info.Next = times.Next(time.Now())
	}
	info.Runs, err = history(ctx, s, d.owner())
	return info, cmp.Or(scheduleErr, err)
}
