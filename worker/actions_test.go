//go:build unix

package worker_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
)

const secret = `hunter2/"very"+secret`

func secrets(name string) (string, bool) {
	value, ok := map[string]string{"KEY": secret, "PIN": "4821", "ONE": "1", "ON": "true"}[name]
	return value, ok
}

func sh(script string) []string { return []string{"sh", "-c", script} }

// try runs an action on one entry, and returns the fields that come of it or
// else the error, followed by the program's log.
func try(t *testing.T, action worker.Action, fields space.Fields, timeout time.Duration) string {
	t.Helper()
	s := spacetest.NewLive(t)
	var mu sync.Mutex
	var log []string
	rt := worker.Runtime{Dir: t.TempDir(), Secret: secrets, Output: func(line string) {
		mu.Lock()
		defer mu.Unlock()
		log = append(log, line)
	}}
	write(t, s, space.WriteOp{Fields: fields})
	stop := run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: action, Options: worker.Options{Attempts: 2, Backoff: time.Hour, Timeout: timeout}}, rt)
	read := space.ReadOp{Search: space.Search{Templates: []space.Template{{}}}, Status: space.Dead | space.BackingOff, Trail: true}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		results := must(space.Do(t.Context(), s, space.ReadOp{Search: space.Find(space.Match("Done"), 1)}, read))(t).Results
		if done, failed := results[0].Entries, results[1].Entries; len(done) > 0 {
			stop()
			return done[0].Fields.String() + strings.Join(log, "\n")
		} else if len(failed) > 0 {
			stop()
			return fmt.Sprint(failed[0].Status, ": ", failed[0].Trail[0].Error, "\n", strings.Join(log, "\n"))
		}
	}
	t.Fatal("the entry was never settled")
	return ""
}

func TestPrograms(t *testing.T) {
	t.Setenv("SPACE_URL", "space://token@127.0.0.1:1")
	t.Setenv("OTHERS_SECRET", "not yours")
	key := map[string]string{"KEY": "${secret:KEY}"}
	for name, c := range map[string]struct {
		action worker.Action
		want   string
	}{
		"a result is merged":     {worker.Action{Exec: sh(`echo '{"b":9007199254740993}'`)}, `{"a":"$(touch x); y","b":9007199254740993}`},
		"no output is no result": {worker.Action{Exec: sh(`echo hello >&2`)}, `{"a":"$(touch x); y"}hello`},
		"the input has metadata": {worker.Action{Exec: sh(`cat >&2`)}, `y","_meta":{"id":"1","type":"Task","attempt":1,"idempotency_key":"1-`},
		"fields reach no shell":  {worker.Action{Exec: sh(`echo "[$*] [$a] [$(ls)]" >&2`)}, `[] [] []`},
		"no token is inherited":  {worker.Action{Exec: sh(`echo "[$SPACE_URL$OTHERS_SECRET]" >&2`)}, `}[]`},
		"an exit status fails":   {worker.Action{Exec: sh(`echo oops >&2; exit 3`)}, "backing-off: sh ended with exit status 3: oops"},
		"_error fails":           {worker.Action{Exec: sh(`echo '{"_error":"why"}'`)}, "backing-off: why"},
		"_permanent kills":       {worker.Action{Exec: sh(`echo '{"_error":"why","_permanent":true}'; exit 1`)}, "dead: why"},
		"text is no result":      {worker.Action{Exec: sh(`echo done`)}, "must be one JSON object, with logs on stderr"},
		"a list is no result":    {worker.Action{Exec: sh(`echo '[1]'`)}, "must be a JSON object, not [1]"},
		"output is bounded":      {worker.Action{Exec: []string{"yes"}}, "over the limit of 4 MiB"},
		"a log line is bounded":  {worker.Action{Exec: sh(`printf '%99999s\nend\n' x | tr ' ' y >&2`)}, "yyy…\nend"},
		"a secret is given":      {worker.Action{Exec: sh(`echo "{\"n\":${#KEY}}"`), Env: key}, fmt.Sprintf(`"n":%d`, len(secret))},
		"a secret is hidden":     {worker.Action{Exec: sh(`echo "key=$KEY" >&2; exit 1`), Env: key}, "status 1: key=[secret]\nkey=[secret]"},
		"a cut secret is hidden": {worker.Action{Exec: sh(`printf '%2040s%s\n' x "$KEY" >&2`), Env: key}, " x…"},
		"a secret is not stored": {worker.Action{Exec: sh(`echo '{"k":"hunter2/\"very\"+secret"}'`), Env: key}, "dead: the result holds a secret"},
		"a pipe answers":         {worker.Action{Pipe: sh(`while read -r line; do echo '{"b":1}'; done`)}, `y","b":1}`},
		"a pipe may echo":        {worker.Action{Pipe: []string{"cat"}}, `{"a":"$(touch x); y"}`},
		"a pipe may die":         {worker.Action{Pipe: sh(`read -r line; echo oops >&2; exit 4`)}, "exit status 4: oops"},
		"a pipe is out of step":  {worker.Action{Pipe: sh(`read -r line; printf '{}\n{}\n'; cat`)}, "exactly one line"},
		"a pipe's line is bound": {worker.Action{Pipe: sh(`read -r line; yes | tr -d '\n'`)}, "over the limit of 4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			got := try(t, c.action, space.NewFields(space.F("a", "$(touch x); y")), 0)
			if expectContains(t, got, c.want); strings.Contains(got, "hunter") {
				t.Errorf("the secret shows in %q", got)
			}
		})
	}
}

func TestAShortSecretIsNotStored(t *testing.T) {
	action := func(output string) worker.Action {
		return worker.Action{Exec: []string{"echo", output}, Env: map[string]string{"KEY": "${secret:PIN}"}}
	}
	for output, refused := range map[string]bool{
		`{"pin":"4821"}`: true, `{"pin":4821}`: true, `{"4821":1}`: true, `{"a":[{"b":"14821, pin=4821."}]}`: true,
		`{"id":"f4821c"}`: false, `{"total":148210}`: false,
	} {
		if got := try(t, action(output), space.Fields{}, 0); strings.HasPrefix(got, "dead: the result holds a secret") != refused {
			t.Errorf("%s gave %s", output, got)
		}
	}
	expectContains(t, try(t, action(`{"b":"4821"}`), space.NewFields(space.F("a", 4821)), 0), `"b":"4821"`)
	expectContains(t, try(t, action(`{"_error":"pin4821"}`), space.Fields{}, 0), "pin[secret]")
}

func TestASwitchPassedAsASecretRefusesNoResult(t *testing.T) {
	const output = `{"count":1,"paid":"true","release":"2.1"}`
	action := worker.Action{Exec: []string{"echo", output}, Env: map[string]string{"DEBUG": "${secret:ONE}", "CACHE": "${secret:ON}"}}
	expectContains(t, try(t, action, space.Fields{}, 0), output)
}

func TestAnEchoKeepsLargeAndTypedFields(t *testing.T) {
	fields := space.NewFields(space.F("at", time.Unix(1, 0)), space.F("data", make([]byte, 600<<10)))
	for _, action := range []worker.Action{{Exec: []string{"cat"}}, {Pipe: []string{"cat"}}} {
		s := spacetest.NewLive(t)
		write(t, s, space.WriteOp{Fields: fields})
		run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: action}, worker.Runtime{})
		if await(t, s, "Done", space.Ready).Fields != fields {
			t.Errorf("%s changed the fields", action.Kind())
		}
	}
}

func TestAPipeIsOneProcessUntilItDies(t *testing.T) {
	s := spacetest.NewLive(t)
	fill(t, s, 6)
	action := worker.Action{Pipe: sh(`for i in 1 2 3; do read -r line; echo "{\"pid\":$$}"; done`)}
	run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: action, Options: worker.Options{Backoff: time.Millisecond}}, worker.Runtime{})
	type Done struct{ PID int }
	answers := map[int]int{}
	for range 6 {
		answers[must(space.Take[Done](t.Context(), s, space.Wait(patience)))(t).Value.PID]++
	}
	if len(answers) != 2 {
		t.Errorf("the answers by process are %v", answers)
	}
}

// A grandchild holds a FIFO open, which reaches its end only once that is dead.
func TestTheProcessGroupEndsWithTheProgram(t *testing.T) {
	for name, end := range map[string]string{"exit": "exit 0", "timeout": "sleep 600"} {
		t.Run(name, func(t *testing.T) {
			fifo := filepath.Join(t.TempDir(), "fifo")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			s := spacetest.NewLive(t)
			fill(t, s, 1)
			action := worker.Action{Exec: append(sh(`exec 3>"$0"; sleep 600 & `+end), fifo)}
			options := worker.Options{Timeout: 300 * time.Millisecond, Attempts: 1000, Backoff: time.Second}
			run(t, s, worker.Spec{Name: "w", Take: tasks, Action: action, Options: options}, worker.Runtime{})
			ended := make(chan error, 1)
			go func() {
				_, err := os.ReadFile(fifo)
				ended <- err
			}()
			select {
			case err := <-ended:
				must(0, err)(t)
			case <-time.After(patience):
				t.Fatal("the grandchild lives on")
			}
		})
	}
}

func TestAWorkerThatCannotWorkIsNotBuilt(t *testing.T) {
	rt := worker.Runtime{Secret: func(name string) (string, bool) {
		return map[string]string{"ALIAS": "space://token@host:1"}[name], name != "UNSET"
	}}
	for want, action := range map[string]worker.Action{
		"cannot run no-such-program":  {Exec: []string{"no-such-program"}},
		"no handler h":                {Handler: "h"},
		"the secret UNSET is not set": {Exec: []string{"cat"}, Env: map[string]string{"A": "${secret:UNSET}"}},
		"secret space_url is refused": {Exec: []string{"cat", "${secret:space_url}"}},
		"secret ALIAS is refused":     {HTTP: "${secret:ALIAS}"},
		"starts with http://":         {HTTP: "${secret:EMPTY}"},
	} {
		_, err := (&worker.Spec{Action: action}).Build(rt)
		expectContains(t, fmt.Sprint(err), want)
	}
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch key := r.Header.Get("Idempotency-Key"); r.URL.Path {
		case "/result":
			fmt.Fprintf(w, `{"authorized":%t,"keyed":%t}`, r.Header.Get("Authorization") == "Bearer "+secret, key != "" && strings.Contains(string(body), key))
		case "/text":
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprint(w, "ok")
		case "/broken":
			fmt.Fprint(w, `{"a":`)
		case "/moved":
			http.Redirect(w, r, "/result", http.StatusFound)
		case "/hopeless":
			http.Error(w, `{"_error":"no such card","_permanent":true}`, http.StatusBadRequest)
		case "/slow":
			<-r.Context().Done()
		default:
			http.Error(w, "bad key "+r.Header.Get("Authorization"), http.StatusForbidden)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/result": `{"a":1,"authorized":true,"keyed":true}`, "/text": `{"a":1}`, "/broken": "malformed JSON", "/moved": "302 Found",
		"/hopeless": "dead: no such card", "/slow": "timed out", "/other": "backing-off: the server answered 403 Forbidden: bad key Bearer [secret]",
	} {
		action := worker.Action{HTTP: server.URL + path, Headers: map[string]string{"Authorization": "Bearer ${secret:KEY}"}}
		timeout := cmp.Or(map[string]time.Duration{"/slow": 50 * time.Millisecond}[path], patience)
		expectContains(t, try(t, action, space.NewFields(space.F("a", 1)), timeout), want)
	}
	withPassword := worker.Action{HTTP: strings.Replace(server.URL, "//", "//user:password@", 1)}
	expectContains(t, try(t, withPassword, space.Fields{}, 0), "bad key Basic [secret]")
}

func TestADaemonIsAskedToStop(t *testing.T) {
	lines := make(chan string, 10)
	spec := worker.Spec{Action: worker.Action{Run: sh(`trap 'echo bye; exit' TERM; echo up; while :; do sleep 0.05; done 2>&-`)}, Options: worker.Options{Grace: patience}}
	daemon := must(spec.Daemon(worker.Runtime{Output: func(line string) { lines <- line }}))(t)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		<-lines
		stop()
	}()
	must(0, daemon(ctx))(t)
	expectContains(t, <-lines, "bye")
}
