package worker

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/internal/confine"
)

// inherited are the host's variables that a program gets. All others, and so
// tokens and other workers' secrets, are kept from it.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV", "PYENV_VERSION", "NODE_PATH", "JAVA_HOME",
	"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE",
}

const (
	// drainTime bounds reading from a program that has ended, in case a
	// process that left its group holds the pipe open.
	drainTime = 5 * time.Second
	// lastLines is how much of a program's log an error quotes.
	lastLines = 5
)

// A program is a command that is ready to start. No shell is involved, and
// nothing of an entry is in its arguments or environment.
type program struct {
	path, dir string
	args, env []string
	secrets   *secrets
	output    func(string)
	policy    *confine.Policy
}

func newProgram(a *Action, rt Runtime, secrets *secrets) (*program, error) {
	// Python would otherwise hold back a pipe's answers until its buffer fills.
	p := &program{args: a.Command(), env: []string{"PYTHONUNBUFFERED=1"}, secrets: secrets, output: rt.Output, policy: rt.Confine}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.env = append(p.env, name+"="+value)
		}
	}
	if p.policy.Splits(os.TempDir()) { // where it could not read its own new files
		p.env = append(p.env, "TMPDIR="+rt.Dir)
	}
	for name, value := range a.Env {
		p.env = append(p.env, name+"="+value)
	}
	if p.dir = filepath.Join(rt.Dir, a.Dir); filepath.IsAbs(a.Dir) {
		p.dir = a.Dir
	}
	name := p.args[0]
	var err error
	if name != filepath.Base(name) && !filepath.IsAbs(name) {
		if name, err = filepath.Abs(filepath.Join(p.dir, name)); err != nil {
			return nil, err
		}
	}
	if p.path, err = exec.LookPath(name); err != nil {
		return nil, fmt.Errorf("cannot run %s (%w): install it on the host, or list it under files and start it as ./%s", p.args[0], errors.Unwrap(err), filepath.Base(name))
	}
	return p, nil
}

// resultOf returns the fields to merge, or the failure that the program reports.
func (p *program) resultOf(job *Job, answer space.Fields) (space.Fields, error) {
	result, err := resultOf(job, answer)
	return result, p.policy.Explain(err)
}

// A child is a running program. Its process group ends with it.
type child struct {
	program       *program
	process       *os.Process
	stdin, stdout *os.File
	reaped        atomic.Bool
	// exited is closed once status and tail are final.
	exited chan struct{}
	status error
	tail   []string
}

// start starts the program. With logStdout, all that it prints is its log.
func (p *program) start(logStdout bool) (*child, error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	stderr, theirErr, errErr := os.Pipe()
	defer closeAll(theirIn, theirOut, theirErr)
	cmd := &exec.Cmd{Path: p.path, Args: p.args, Dir: p.dir, Env: p.env, Stdin: theirIn, Stdout: theirOut, Stderr: theirErr, SysProcAttr: ownGroup()}
	if logStdout {
		cmd.Stdout = theirErr
	}
	c := &child{program: p, stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	started := make(chan error)
	p.policy.Go(func(err error) {
		if err = errors.Join(err, inErr, outErr, errErr); err == nil {
			err = cmd.Start()
		}
		c.process = cmd.Process
		if started <- err; err == nil {
			c.attend(cmd, stderr)
		}
	})
	if err := <-started; err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, fmt.Errorf("cannot start %s: %w", p.args[0], err)
	}
	return c, nil
}

// attend keeps the program's log until it has ended.
func (c *child) attend(cmd *exec.Cmd, stderr *os.File) {
	defer close(c.exited)
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		defer stderr.Close()
		c.copyLog(stderr)
	}()
	c.status = cmd.Wait()
	c.reaped.Store(true)
	killGroup(c.process)
	closeAll(c.stdin)
	_, _ = c.stdout.SetReadDeadline(time.Now().Add(drainTime)), stderr.SetReadDeadline(time.Now().Add(drainTime)) // either may be closed
	<-logged
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush
	}
}

func (c *child) copyLog(from io.Reader) {
	lines := bufio.NewReaderSize(from, 2*maxLine)
	for {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if text := c.program.secrets.excerpt(line, maxLine); text != "" {
			if c.tail = append(c.tail, c.program.secrets.excerpt(line, maxQuote)); len(c.tail) > lastLines {
				c.tail = slices.Delete(c.tail, 0, 1)
			}
			if c.program.output != nil {
				c.program.output(text)
			}
		}
		for more {
			_, more, _ = lines.ReadLine() // an error comes again above
		}
	}
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

func (c *child) kill() {
	if !c.hasExited() {
		killGroup(c.process)
	}
}

// end gives the program some time to exit, then kills it, and waits for that.
func (c *child) end(patience time.Duration) {
	defer time.AfterFunc(patience, c.kill).Stop()
	<-c.exited
	closeAll(c.stdout)
}

// failure describes how a program that has exited did so.
func (c *child) failure() error {
	message := c.program.args[0] + " ended"
	if c.status != nil {
		message += " with " + c.status.Error()
	}
	if len(c.tail) > 0 {
		message += ": " + strings.Join(c.tail, " | ")
	}
	return c.program.policy.Explain(errors.New(c.program.secrets.hide(message)))
}
