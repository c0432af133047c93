package grid_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

type (
	Task struct{ N int }
	Done struct{ N int }
)

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func inBubble(t *testing.T, test func(*testing.T, *spacetest.Space)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, spacetest.NewLive(t)) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// planOf returns the deployment d, whose worker w turns each Task into a Done.
func planOf(spec worker.Spec) *grid.Plan {
	spec.Name, spec.Take, spec.Write = "w", space.Match("Task"), "Done"
	return &grid.Plan{Name: "d", Workers: []worker.Spec{spec}}
}

var slow = worker.Action{Handler: "slow"}

func slowHost(name string) grid.Host {
	return grid.Host{Name: name, Handlers: map[string]worker.Handler{"slow": func(context.Context, *worker.Job) (space.Fields, error) {
		time.Sleep(time.Second)
		return space.Fields{}, nil
	}}}
}

func fill(t testing.TB, s space.Space, n int) {
	t.Helper()
	_, err := space.WriteMany(t.Context(), s, make([]Task, n))
	check(t, err)
}

func expectDone(t *testing.T, s space.Space, want int64) {
	t.Helper()
	if n, err := space.Count[Done](t.Context(), s); n != want || err != nil {
		t.Fatalf("%d are done, want %d (%v)", n, want, err)
	}
}

func statusOf(t *testing.T, s space.Space) []grid.WorkerStatus {
	t.Helper()
	synctest.Wait()
	status, err := grid.Status(t.Context(), s, "d")
	check(t, err)
	return status
}

func expectRunning(t *testing.T, s space.Space, want string) {
	t.Helper()
	w := statusOf(t, s)[0]
	slices.Sort(w.Hosts)
	if got := fmt.Sprintf("%d/%d %s %s", w.Running, w.Desired, w.Hosts, w.Problem); !strings.HasPrefix(got, want) {
		t.Fatalf("the status is %q, want %q", got, want)
	}
}

func TestHostsOfOneNameCanOverlap(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		gridtest.Start(t, s, grid.Host{})
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: slow, Instances: 4}))
		expectRunning(t, s, "0/4 [] no host has the handler slow; it will run when one does: register it")
		fill(t, s, 100)
		stop := gridtest.AddHost(t, s, slowHost("app"))
		for range 5 {
			pass(1500 * time.Millisecond)
			expectRunning(t, s, "4/4 [app]")
			next := gridtest.AddHost(t, s, slowHost("app"))
			expectRunning(t, s, "4/4 [app app]")
			stop()
			stop = next
		}
		pass(30 * time.Second)
		expectDone(t, s, 100)
		if hosts, err := grid.Hosts(t.Context(), s); err != nil || len(hosts) != 2 || hosts[1].Running["d/w"] != 4 {
			t.Errorf("the hosts are %+v (%v)", hosts, err)
		}
	})
}

func TestPauseAndScaleOutlastARedeploy(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		gridtest.Start(t, s, slowHost("a"))
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: slow}))
		check(t, grid.Scale(t.Context(), s, "d/w", 5))
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: slow}))
		expectRunning(t, s, "5/5")
		check(t, grid.Pause(t.Context(), s, "d/w"))
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: slow, Instances: 2}))
		fill(t, s, 10)
		pass(time.Hour)
		if w := statusOf(t, s)[0]; !w.Paused || w.Backlog != 10 || w.Running != 0 {
			t.Fatalf("while paused, the status is %+v", w)
		}
		check(t, grid.Resume(t.Context(), s, "d"))
		expectRunning(t, s, "2/2") // the worker changed, which ends its scaling
		pass(7 * time.Second)
		if w := statusOf(t, s)[0]; w.Done != 10 || w.Failed != 0 || w.Backlog != 0 {
			t.Errorf("after resuming, the status is %+v", w)
		}
		for _, err := range []error{grid.Pause(t.Context(), s, "d/x"), grid.Scale(t.Context(), s, "e/w", 1)} {
			if !errors.Is(err, space.ErrNotFound) {
				t.Errorf("an unknown name got %v", err)
			}
		}
	})
}

func TestInstancesFollowTheBacklog(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		gridtest.Start(t, s, slowHost("a"))
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: slow, Placement: worker.Placement{Scale: &worker.Scale{Max: 8, Backlog: 10}}}))
		expectRunning(t, s, "0/0")
		fill(t, s, 25)
		pass(time.Second)
		expectRunning(t, s, "3/3")
		fill(t, s, 500)
		pass(time.Second)
		expectRunning(t, s, "8/8")
		pass(5 * time.Minute)
		expectRunning(t, s, "0/0")
		expectDone(t, s, 525)
	})
}

func TestAWorkerFindsTheHostThatHasItsSecret(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const secret = "correct-horse"
		host := func(name string, knows bool) grid.Host {
			return grid.Host{Name: name, Secret: func(string) (string, bool) { return secret, knows }, Handlers: map[string]worker.Handler{
				"blab": func(_ context.Context, job *worker.Job) (space.Fields, error) {
					job.Log.With("a", job.Env).Info(job.Env["KEY"], "b", job.Env["KEY"])
					return space.Fields{}, nil
				},
			}}
		}
		gridtest.Start(t, s, host("a", false))
		gridtest.AddHost(t, s, host("b", false))
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: worker.Action{Handler: "blab", Env: map[string]string{"KEY": "${secret:KEY}"}}}))
		fill(t, s, 1)
		pass(time.Minute)
		expectRunning(t, s, "0/1 [b] on b: the secret KEY is not set")
		gridtest.AddHost(t, s, host("c", true))
		expectRunning(t, s, "1/1 [c]")
		pass(time.Second)
		expectDone(t, s, 1)
		if logs, err := grid.Logs(t.Context(), s, "d"); err != nil || logs[len(logs)-1].Text != "[secret] a=map[KEY:[secret]] b=[secret]" {
			t.Errorf("the logs are %v (%v)", logs, err)
		}
	})
}

func TestIdleWorkersSendNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var commands atomic.Int64
		gridtest.Start(t, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			commands.Add(1)
			return s.Do(ctx, cmd)
		}), grid.Host{})
		gridtest.Deploy(t, s, planOf(worker.Spec{Instances: 1000}))
		pass(time.Minute)
		before := commands.Load()
		if pass(24 * time.Hour); commands.Load() != before {
			t.Errorf("%d commands were sent in an idle day", commands.Load()-before)
		}
		expectRunning(t, s, "1000/1000")
	})
}

func TestWorkersActWithTheirDeployersRights(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		gridtest.Start(t, s, grid.Host{})
		host := s.WithToken(t, space.Token{Name: "host", Grants: space.Grants{Host: true}})
		gridtest.AddHost(t, host, slowHost("a"))
		if _, err := grid.Deploy(t.Context(), host, planOf(worker.Spec{})); !errors.Is(err, space.ErrDenied) {
			t.Errorf("a host's deploy got %v", err)
		}
		narrow := s.WithToken(t, space.Token{Name: "narrow", Grants: space.Grants{Deploy: true}})
		if problem := gridtest.Deploy(t, narrow, planOf(worker.Spec{Action: slow}))[0].Problem; !strings.Contains(problem, `"narrow" lacks the grant take:Task`) {
			t.Errorf("the problem is %q", problem)
		}
		if err := new(grid.Host).Run(t.Context(), s.WithToken(t, space.Token{Name: "none"})); !errors.Is(err, space.ErrDenied) {
			t.Errorf("hosting without the grant got %v", err)
		}
		gridtest.Deploy(t, s.WithToken(t, space.Token{Name: "wide", Grants: space.Grants{Deploy: true, Take: []string{"Task"}, Write: []string{"Done"}}}), planOf(worker.Spec{Action: slow}))
		fill(t, s, 1)
		pass(2 * time.Second)
		expectDone(t, s, 1)
	})
}

func TestLogsAreBoundedAndCanBeFollowed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		const lines = 20_000
		gridtest.Start(t, s, grid.Host{Name: "a", Handlers: map[string]worker.Handler{"chat": func(_ context.Context, job *worker.Job) (space.Fields, error) {
			for i := range lines {
				job.Log.With("of", lines).Info("line", "i", i)
			}
			return space.Fields{}, worker.Permanent(errors.New("hoarse"))
		}}})
		gridtest.Deploy(t, s, planOf(worker.Spec{Action: worker.Action{Handler: "chat"}}))
		var followed []grid.LogLine
		ctx, stop := context.WithCancel(t.Context())
		var following sync.WaitGroup
		following.Go(func() {
			_ = grid.FollowLogs(ctx, s, "d/w", func(more []grid.LogLine) error {
				followed = append(followed, more...)
				return nil
			})
		})
		fill(t, s, 1)
		pass(2 * time.Second)
		stop()
		following.Wait()
		kept, err := grid.Logs(t.Context(), s, "d")
		check(t, err)
		if n := len(kept); n > lines/5 || kept[n-2].Text != "line of=20000 i=19999" || !strings.Contains(kept[n-1].Text, "error=hoarse") {
			t.Errorf("%d lines are kept, which end with %v", n, kept[n-2:])
		}
		if !slices.Equal(followed[len(followed)-len(kept):], kept) {
			t.Error("following gave other lines")
		}
	})
}

func TestDeployingShowsItsChangesAndUndeployingLeavesNothing(t *testing.T) {
	s := spacetest.New()
	with := func(script string, attempts int) *grid.Plan {
		plan := planOf(worker.Spec{Action: worker.Action{Exec: []string{"./job"}}, Options: worker.Options{Attempts: attempts}})
		plan.Files = []grid.File{grid.NewFile("job", []byte(script), true)}
		return plan
	}
	expect := func(want string, chunks int64) func([]grid.Change, error) {
		return func(changes []grid.Change, err error) {
			t.Helper()
			check(t, err)
			reply, err := space.Do(t.Context(), s, space.CountOp{Templates: []space.Template{space.Match(blob.ChunkEntries)}})
			if check(t, err); !strings.HasSuffix(fmt.Sprint(changes), want) || reply.Last().Count != chunks {
				t.Errorf("got %v and %d chunks, want %s and %d", changes, reply.Last().Count, want, chunks)
			}
		}
	}
	expect("{add file d/job []} {add worker d/w []}]", 0)(grid.Preview(t.Context(), s, with("a", 1)))
	expect("{add worker d/w []}]", 1)(grid.Deploy(t.Context(), s, with("a", 1)))
	expect("[]", 1)(grid.Deploy(t.Context(), s, with("a", 1)))
	expect("{change worker d/w [attempts]}]", 1)(grid.Preview(t.Context(), s, with("a", 2)))
	expect("{change file d/job [digest]} {change worker d/w [files]}]", 1)(grid.Deploy(t.Context(), s, with("b", 1)))

	var deploys sync.WaitGroup
	for i := range 8 {
		deploys.Go(func() {
			if _, err := grid.Deploy(t.Context(), s, with(fmt.Sprint(i), 1)); err != nil {
				t.Errorf("an overlapping deploy: %v", err)
			}
		})
	}
	deploys.Wait()
	stored, err := space.Read[grid.Plan](t.Context(), s)
	check(t, err)
	_, err = blob.Read(t.Context(), s, stored.Value.Bundles[0].Manifest)
	check(t, err)
	expect("{remove worker d/w []}]", 0)(grid.Undeploy(t.Context(), s, "d"))
}

func TestStatusShowsAServiceAndTheTypeThatPilesUp(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		coordinator := grid.Coordinator{Services: map[string]grid.ServiceFunc{"watcher": func(ctx context.Context, env grid.ServiceEnv) error {
			env.Describe(grid.Detail{Warning: "asleep"})
			<-ctx.Done()
			return nil
		}}}
		go func() { _ = coordinator.Run(t.Context(), s) }()
		plan := &grid.Plan{Name: "d", Services: []grid.Service{{Kind: "watcher", Name: "w"}}, Queues: []space.SubscribeOp{{Name: "d/w", Templates: []space.Template{space.Match("Task")}}}}
		gridtest.Deploy(t, s, plan)
		fill(t, s, 3)
		pass(2 * time.Second)
		if status := statusOf(t, s); len(status) != 2 || status[0].Backlog != 3 || status[0].Warning != "asleep" || !strings.Contains(status[1].Warning, "Task only piles up") {
			t.Errorf("the status is %+v", status)
		}
		plan.Queues[0].Consume = true
		if status := gridtest.Deploy(t, s, plan); len(status) != 1 {
			t.Errorf("with consume, the status is %+v", status)
		}
	})
}

func TestUndeployingAServiceIsNoFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		var log strings.Builder
		coordinator := grid.Coordinator{Log: slog.New(slog.NewTextHandler(&log, nil)), Services: map[string]grid.ServiceFunc{
			"watcher": func(ctx context.Context, env grid.ServiceEnv) error {
				for changes := space.ResumeWatch(s, env.Owner, 0); ; {
					if _, err := changes.Next(ctx, space.Forever); err != nil {
						return err
					}
				}
			},
		}}
		var running sync.WaitGroup
		running.Go(func() { _ = coordinator.Run(t.Context(), lagging(s)) })
		t.Cleanup(running.Wait)
		gridtest.Deploy(t, s, &grid.Plan{Name: "d", Services: []grid.Service{{Kind: "watcher", Name: "w"}}, Queues: []space.SubscribeOp{{Name: "d/w"}}})
		_, err := grid.Undeploy(t.Context(), s, "d")
		check(t, err)
		if pass(time.Minute); log.Len() > 0 {
			t.Errorf("the log has %s", &log)
		}
	})
}

// lagging returns a space whose commands arrive late.
func lagging(s space.Space) space.Space {
	return space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Millisecond):
		}
		return s.Do(ctx, cmd)
	})
}

func TestAHostThatMissesAnUndeployFindsTheNewFiles(t *testing.T) {
	inBubble(t, func(t *testing.T, s *spacetest.Space) {
		gridtest.Start(t, lagging(s), grid.Host{Name: "a"})
		plan := planOf(worker.Spec{Action: worker.Action{Exec: []string{"no-such-program"}}})
		plan.Files = []grid.File{grid.NewFile("data", []byte("x"), false)}
		gridtest.Deploy(t, s, plan)
		pass(time.Minute)
		_, err := grid.Undeploy(t.Context(), s, "d")
		check(t, err)
		gridtest.Deploy(t, s, plan)
		pass(time.Minute)
		expectRunning(t, s, "0/1 [a] on a: cannot run no-such-program")
	})
}

func TestAPlanFromGoIsHeldToTheLimitOnInstances(t *testing.T) {
	if _, err := grid.Deploy(t.Context(), spacetest.New(), planOf(worker.Spec{Instances: 1 << 30})); !errors.Is(err, space.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := spacetest.New()
	go func() { _ = new(grid.Coordinator).Run(ctx, s) }() // a cluster has its own
	go func() { _ = (&grid.Host{Name: "app"}).Run(ctx, s) }()

	double := worker.Action{Set: []worker.Assignment{{Field: "n", Expr: "2 * n"}}}
	_, _ = grid.Deploy(ctx, s, &grid.Plan{Name: "sums", Workers: []worker.Spec{
		{Name: "double", Take: space.Match("Task"), Action: double, Write: "Done", Instances: 2},
	}})
	status, _ := grid.Await(ctx, s, "sums")
	fmt.Println(status[0].Name, status[0].Running, status[0].Hosts)
	// Output: double 2 [app]
}
