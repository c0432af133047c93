package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// prying are the capabilities with which root reads any process's memory.
	prying = 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_RAWIO | 1<<unix.CAP_PERFMON
	// handled are the rights that the rules decide. Writing is not among them:
	// to deny it in a folder is to deny it for new files in all those above.
	handled = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_REFER
	// timeGrain is how far a folder's time of change may lag behind the clock.
	timeGrain = 20 * time.Millisecond
)

// supported asks for version 2 of Landlock. Under the first, a program could
// not move or link any file into another folder.
func supported() bool {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= 2
}

// Go calls f in a new goroutine, with any failure to confine it. The programs
// that f starts are confined, and their parent thread lasts until it returns.
//
// Landlock binds one thread and its children for good, so that thread is not
// used again, and the rest of the process keeps its rights.
func (p *Policy) Go(f func(error)) {
	go func() {
		runtime.LockOSThread()
		if p == nil {
			defer runtime.UnlockOSThread()
			f(nil)
		} else if unix.Gettid() != unix.Getpid() {
			f(p.restrictThread())
		} else { // the main thread cannot end, so keep it busy until another is chosen
			defer runtime.UnlockOSThread()
			chosen := make(chan struct{})
			p.Go(func(err error) {
				close(chosen)
				f(err)
			})
			<-chosen
		}
	}()
}

func (p *Policy) restrictThread() error {
	// Landlock lets a child inspect the thread that it shares its rules with,
	// and so the whole process, unless that is not dumpable.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	} else if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	} else if err := dropCapabilities(prying); err != nil {
		return os.NewSyscallError("capset", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rules == nil || slices.ContainsFunc(p.above, p.changed) {
		if err := p.build(); err != nil {
			p.forget()
			return fmt.Errorf("making Landlock rules: %w", err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, p.rules.Fd(), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

func dropCapabilities(mask uint64) error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	held := sets
	for i := range sets {
		sets[i].Effective &^= uint32(mask >> (32 * i))
		sets[i].Permitted &^= uint32(mask >> (32 * i))
	}
	if sets == held { // as for all but root
		return nil
	}
	return unix.Capset(&header, &sets[0])
}

func (p *Policy) changed(dir place) bool {
	info, err := os.Stat(dir.path)
	return err != nil || info.ModTime().After(p.built.Add(-timeGrain))
}

// build makes the rules anew. Landlock can only allow, so they name all that
// is beside the way to the private files.
func (p *Policy) build() error {
	p.forget()
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handled}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	p.rules, p.built = os.NewFile(fd, "landlock"), time.Now()
	for _, dir := range p.above {
		if err := p.allowWithin(dir); err != nil {
			return err
		}
	}
	return nil
}

// allowWithin allows what a folder holds, unless it is private or leads there.
// What has gone or cannot be listed stays forbidden.
func (p *Policy) allowWithin(dir place) error {
	folder, err := os.Open(dir.path)
	if err != nil {
		return unlessOutOfReach(err)
	}
	defer folder.Close()
	if info, err := folder.Stat(); err != nil || !os.SameFile(info, dir.info) {
		return err
	}
	names, err := folder.Readdirnames(0)
	for i := 0; err == nil && i < len(names); i++ {
		err = unlessOutOfReach(p.allow(folder, names[i]))
	}
	return err
}

func unlessOutOfReach(err error) error {
	for _, cause := range []error{unix.ENOENT, unix.EACCES, unix.ESTALE, unix.ENOTCONN, unix.EBADFD} {
		if errors.Is(err, cause) {
			return nil
		}
	}
	return err
}

func (p *Policy) allow(folder *os.File, name string) error {
	fd, err := unix.Openat(int(folder.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), filepath.Join(folder.Name(), name))
	defer file.Close()
	info, err := file.Stat()
	if at := (place{file.Name(), info}); err != nil || among(p.private, at) || among(p.above, at) {
		return err
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: handled, Parent_fd: int32(fd)}
	if !info.IsDir() {
		rule.Allowed_access = unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, p.rules.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
