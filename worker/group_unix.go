//go:build unix

package worker

import (
	"os"
	"syscall"
)

// The signals fail only if the group is already gone.

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func terminateGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }
