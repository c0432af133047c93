//go:build unix

package analytics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

// endless runs until it is stopped, in little memory.
const endless = "SELECT count(*) FROM range(1_000_000_000_000_000) t(i) WHERE hash(i) = 7"

func TestSQLStaysInItsSpool(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	outside := t.TempDir()
	f.check(os.WriteFile(filepath.Join(outside, "private.csv"), []byte("word\nswordfish\n"), 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("SQL asked for %s", r.URL) }))
	defer server.Close()
	places := strings.NewReplacer("DIR", outside, "URL", server.URL, "UP", strings.Repeat("../", 20))
	for _, sql := range []string{
		"FROM read_text('DIR/private.csv')",
		"FROM 'DIR/private.csv'",
		"FROM read_csv('UPDIR/private.csv')",
		"FROM glob('DIR/*')",
		"FROM glob('../*')",
		"COPY (SELECT 1) TO 'DIR/new.csv'",
		"EXPLAIN ANALYZE COPY (SELECT 1) TO 'DIR/new.csv'",
		"EXPORT DATABASE 'DIR/new'",
		"ATTACH 'DIR/new.db'",
		"FROM enable_logging(storage = 'file', storage_path = 'DIR/new.csv')",
		"FROM enable_profiling(format = 'json', save_location = 'DIR/new.json')",
		"CREATE PERSISTENT SECRET s (TYPE http, BEARER_TOKEN 'x')",
		"FROM read_csv('URL/a.csv')",
		"INSTALL httpfs FROM 'URL'",
		"LOAD 'DIR/private.csv'",
		"FROM sqlite_scan('DIR/private.csv', 't')",
		"SET enable_external_access = true",
		"RESET lock_configuration",
		"PRAGMA memory_limit = '100GB'",
		"FROM query('SET enable_external_access = true')",
		"SELECT getenv('PATH')",
	} {
		if rows, err := f.rows("", places.Replace(sql)+"; SELECT count(*) FROM range(9)"); err == nil || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%s: got %s, %v", sql, rows, err)
		}
	}
	if files, _ := os.ReadDir(outside); len(files) != 1 {
		t.Errorf("SQL left %v", files)
	}
	f.expect("SELECT current_setting('lock_configuration') AS locked, current_setting('enable_external_access') AS open", `{"locked":true,"open":false}`)
}

func TestLimitsStopAQueryAndNothingElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	small := analytics.Limits{Memory: 64 << 20}
	for _, c := range []struct {
		analytics.Query
		want string
	}{
		{analytics.Query{SQL: endless, Limits: analytics.Limits{Timeout: 300 * time.Millisecond}}, "time limit of 300ms"},
		{analytics.Query{SQL: "SELECT len(list(i)) FROM range(100_000_000) t(i)", Limits: small}, "memory limit of 64 MiB"},
		{analytics.Query{SQL: "SELECT length(repeat('x', 900_000_000 + i)) FROM range(1) t(i)", Limits: small}, "memory limit of 64 MiB"},
		{analytics.Query{SQL: "FROM range(100_000_000)", Limits: small}, "memory limit of 64 MiB"},
		{analytics.Query{SQL: "SELECT repeat('x', 1_000_000) FROM range(17)"}, "limit of 16 MiB"},
		{analytics.Query{SQL: "SELECT 1", Limits: analytics.Limits{Memory: 1 << 60}}, "can be at most"},
	} {
		_, err := f.engine.Query(t.Context(), f, "", c.Query)
		f.refused(err, space.ErrTooLarge, c.want)
	}
	f.expect("SELECT 1 AS n", `{"n":1}`)
	if spools, _ := os.ReadDir(filepath.Join(f.dir, "sql")); len(spools) != 1 {
		t.Errorf("spools are left: %v", spools)
	}
}

// child waits for a process that this one started in the fixture's spool.
func (f *fixture) child() (pid int) {
	if runtime.GOOS != "linux" {
		f.t.Skip("children are found through /proc")
	}
	f.await("a child", func() bool {
		tasks, _ := filepath.Glob("/proc/self/task/*/children")
		for _, task := range tasks {
			children, _ := os.ReadFile(task)
			for id := range strings.FieldsSeq(string(children)) {
				dir, _ := os.Readlink("/proc/" + id + "/cwd")
				if name, _ := os.ReadFile("/proc/" + id + "/cmdline"); strings.HasPrefix(dir, f.dir) && string(name) == "tuplegrid-sql\x00" {
					pid, _ = strconv.Atoi(id)
				}
			}
		}
		return pid != 0
	})
	return pid
}

func TestARunWhoseProcessIsKilledIsMadeAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.lead(f)
	f.write("Work", `{"n":1000000000000000}`)
	f.save(analytics.Script{Name: "s", Write: "Done", SQL: "SET VARIABLE n = (SELECT min(n) FROM Work); SELECT count(*) AS n FROM range(getvariable('n')) t(i) WHERE hash(i) != 7"})
	ended := make(chan analytics.Run)
	go func() {
		run, _ := analytics.RunNow(t.Context(), f, "s")
		ended <- run
	}()
	pid := f.child()
	if environment, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ"); string(environment) != "TUPLEGRID_SQL_CHILD=1\x00" {
		t.Errorf("the child's environment is %q, %v", environment, err)
	}
	process, err := os.FindProcess(pid)
	f.check(err)
	f.check(process.Signal(syscall.SIGSTOP))
	f.write("Work", `{"n":3}`)
	f.check(process.Kill())
	if run, runs := <-ended, f.runs("s"); run.Status != analytics.Succeeded || len(runs) != 2 || runs[1].Status != analytics.Interrupted {
		t.Errorf("got %+v", runs)
	}
	f.expect("SELECT n FROM Done", `{"n":3}`)
}
