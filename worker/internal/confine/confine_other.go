//go:build !linux

package confine

func supported() bool { return false }

// Go calls f in a new goroutine.
func (*Policy) Go(f func(error)) { go f(nil) }
