//go:build !faults

package system

import (
	"context"
	"net"
	"time"
)

// OpenFile opens a file for reading and writing, with further flags of os.
func OpenFile(path string, flag int) (File, error) { return openDiskFile(path, flag) }

// FreeSpace returns the bytes that can still be written in a directory.
func FreeSpace(dir string) (int64, error) { return freeSpace(dir) }

// Now reads the wall clock.
func Now() time.Time { return time.Now() }

// Dial connects to another node.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// ListenPacket opens the node's UDP port.
func ListenPacket(address string) (net.PacketConn, error) { return net.ListenPacket("udp", address) }
