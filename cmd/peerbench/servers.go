package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const host = "127.0.0.1"

// servers owns a temporary directory and the processes started in it.
type servers struct {
	binary, dir string
	log         *os.File
	user        *syscall.Credential // nil: our own
	stopSignal  syscall.Signal
	started     []*exec.Cmd
	closers     []func()
}

func newServers(binary, parent string) (_ *servers, err error) {
	s := &servers{stopSignal: syscall.SIGKILL} // the data is thrown away
	if binary != "" {
		if s.binary, err = exec.LookPath(binary); err != nil {
			return nil, err
		}
		if s.binary, err = filepath.Abs(s.binary); err != nil {
			return nil, err
		}
	}
	if s.dir, err = os.MkdirTemp(parent, "peerbench-"); err != nil {
		return nil, err
	}
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return nil, err
	}
	s.log, err = os.Create(filepath.Join(s.dir, "log"))
	return s, err
}

func (s *servers) version(ctx context.Context) string {
	out, _ := exec.CommandContext(ctx, s.binary, "--version").Output()
	line, _, _ := strings.Cut(string(out), "\n")
	line, _, _ = strings.Cut(line, " sha=")
	return line
}

func (s *servers) command(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, s.log, s.log
	// Pdeathsig: no server outlives a harness that crashed or was killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user, Pdeathsig: s.stopSignal}
	return cmd
}

// launch starts one server process, which runs until shutdown.
func (s *servers) launch(args ...string) error {
	cmd := s.command(s.binary, args...)
	if err := cmd.Start(); err != nil {
		return err
	}
	s.started = append(s.started, cmd)
	return nil
}

// onShutdown registers a client to be closed before the servers stop.
func (s *servers) onShutdown(f func()) { s.closers = append(s.closers, f) }

func (s *servers) shutdown(showLog bool) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for i := len(s.closers) - 1; i >= 0; i-- {
			s.closers[i]()
		}
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
	var wg sync.WaitGroup
	for _, cmd := range s.started {
		wg.Go(func() {
			_ = cmd.Process.Signal(s.stopSignal) // it may have ended already
			defer time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Wait()
		})
	}
	wg.Wait()
	if out, _ := os.ReadFile(s.log.Name()); showLog {
		_, _ = os.Stderr.Write(out[max(0, len(out)-2000):])
	}
	_ = s.log.Close()
	_ = os.RemoveAll(s.dir)
}

// freePorts returns n distinct loopback ports that were free a moment ago.
func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		l, err := net.Listen("tcp", host+":0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// await retries try, one second an attempt, until it succeeds or ctx ends.
func await(ctx context.Context, try func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		err := try(attempt)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
