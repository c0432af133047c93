//go:build !linux

package worker

// beginLine does nothing where the system does not tell when a pipe has been read.
func (*child) beginLine(line []byte) (rest []byte, r reaction) { return line, reading }
