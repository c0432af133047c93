package system

import (
	"errors"
	"os"
	"syscall"
)

// Sync leaves out the file's times, which would cost a journal commit.
func (f diskFile) Sync() error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
