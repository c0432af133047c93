//go:build !unix

package worker

import (
	"os"
	"syscall"
)

// Without process groups, only the program itself can be ended.

func ownGroup() *syscall.SysProcAttr { return nil }

func killGroup(p *os.Process) { _ = p.Kill() } // it may be gone already

func terminateGroup(p *os.Process) { killGroup(p) }
