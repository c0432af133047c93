//go:build !linux && !darwin

package system

import "errors"

var errUnsupported = errors.New("nodes run on Linux and macOS only")

// SyncDir fails, and with it the start of a node.
func SyncDir(string) error { return errUnsupported }

func freeSpace(string) (int64, error) { return 0, errUnsupported }
