package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Run runs.
const Kind = "network"

const (
	pollInterval = 250 * time.Millisecond
	// A rule empties its queue once all that came of it is written, unless its
	// state is large. Such a one has ruleGrace after reading its last entry.
	ruleGrace = time.Minute
)

// Run is the grid.ServiceFunc that drops a network's replaced versions once
// they are empty. Doing so changes its configuration, and so restarts it.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	deployment, service, _ := strings.Cut(env.Owner, "/")
	r := reaper{env: env, deployment: deployment, service: service, idleSince: map[string]time.Time{}, adopted: map[string]space.Fields{}}
	if err := env.Config.Decode(&r.layout); err != nil {
		return err
	}
	for slices.ContainsFunc(r.Stages, func(s stage) bool { return s.Replaced }) {
		if err := r.reap(ctx); err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	<-ctx.Done()
	return ctx.Err()
}

var errOvertaken = errors.New("the network has been deployed again")

type reaper struct {
	layout
	env                 grid.ServiceEnv
	deployment, service string
	// idleSince is when each rule was first seen to have read its whole queue.
	idleSince map[string]time.Time
	// adopted is the configuration that each rule was last seen to have.
	adopted map[string]space.Fields
}

func (r *reaper) reap(ctx context.Context) error {
	// What is seen to be empty stays so only while the plan has this version.
	stored, err := space.Read[grid.Plan](ctx, r.env.Space, space.WithUnique(r.deployment))
	if errors.Is(err, space.ErrNotFound) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	plan := &stored.Value
	current, err := layoutOf(plan, r.service)
	if err != nil {
		return err
	}
	detach(plan)
	dropped, err := r.dropEmpty(ctx, plan, &current)
	if err != nil || !dropped {
		return err
	}
	if err := current.store(plan, r.service); err != nil {
		return err
	}
	plan.Amend = append(plan.Amend, func(_, _ *grid.Plan) error {
		_, err := space.Do(ctx, r.env.Space, space.CheckOp{ID: stored.ID, Version: stored.Version})
		if errors.Is(err, space.ErrConflict) || errors.Is(err, space.ErrNotFound) {
			return errOvertaken
		}
		return err
	})
	_, err = grid.Deploy(ctx, space.As(r.env.Space, stored.Writer), plan)
	return err
}

// dropEmpty removes the replaced stages that hold nothing, and that nothing can
// reach any more. Each is looked at only after all that send to it are dropped.
func (r *reaper) dropEmpty(ctx context.Context, plan *grid.Plan, l *layout) (dropped bool, _ error) {
	settled, err := r.rulesFollow(ctx, plan, l)
	if err != nil {
		return false, err
	}
	var detail grid.Detail
	for i, replaced := 0, 0; i < len(l.Stages); i++ {
		s := l.Stages[i]
		if !s.Replaced {
			continue
		}
		empty, dead, err := r.isEmpty(ctx, s.queue(plan), s.rule(plan) != nil, !settled || l.fed(s.queue(plan)))
		if err != nil {
			return false, err
		} else if empty {
			s.drop(plan)
			l.Stages, i, dropped = slices.Delete(l.Stages, i, i+1), i-1, true
			continue
		}
		replaced++
		if detail.Figures = space.NewFields(space.F("draining", replaced)); dead > 0 {
			detail.Warning = fmt.Sprintf("the replaced version %s stays for its %d dead entries; retry or drop them with `space dead`", s.Name, dead)
		}
	}
	r.env.Describe(detail)
	return dropped, nil
}

// rulesFollow reports whether each rule has changed to what the plan says. Until
// then it may send to a stage that the layout shows as cut off.
func (r *reaper) rulesFollow(ctx context.Context, plan *grid.Plan, l *layout) (bool, error) {
	for _, s := range l.Stages {
		rule := s.rule(plan)
		if rule == nil || r.adopted[s.Name] == rule.Config {
			continue
		}
		if adopted, err := rules.Adopted(ctx, r.env.Space, plan.Owner(*rule), rule.Config); err != nil || !adopted {
			return false, err
		}
		r.adopted[s.Name] = rule.Config
	}
	return true, nil
}

func (r *reaper) isEmpty(ctx context.Context, queue string, isRule, fed bool) (empty bool, dead int64, _ error) {
	all := []space.Template{{Queue: queue}}
	reply, err := space.Do(ctx, r.env.Space, space.CountOp{Templates: all, Status: space.AnyStatus}, space.CountOp{Templates: all, Status: space.Dead})
	if err != nil {
		return false, 0, err
	} else if held := reply.Results[0].Count; !isRule || held == 0 {
		return !fed && held == 0, reply.Results[1].Count, nil
	}
	backlog, err := rules.Backlog(ctx, r.env.Space, queue)
	if err != nil || fed || backlog > 0 {
		delete(r.idleSince, queue)
		return false, 0, err
	} else if r.idleSince[queue].IsZero() {
		r.idleSince[queue] = time.Now()
	}
	return time.Since(r.idleSince[queue]) >= ruleGrace, 0, nil
}
