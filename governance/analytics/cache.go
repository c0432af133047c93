package analytics

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
)

// cacheIdleTime is how long copies are kept with no query to prune them. It
// bounds how long activity outlives its retention on disk.
const cacheIdleTime = time.Hour

// A segmentCache keeps the files of stored activity, which never change. A spool
// gets hard links to those that its job may read, so pruning disturbs no job.
type segmentCache struct {
	dir string

	mu sync.Mutex
	// written holds the time of each file, by segment id.
	written map[string]time.Time
	idle    *time.Timer
}

// link puts a segment's file at path, and reports whether it had one.
func (c *segmentCache) link(id, path string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := filepath.Join(c.dir, id)
	// SQL can write within its spool, and so through a link.
	info, err := os.Stat(cached)
	return err == nil && info.ModTime().Equal(c.written[id]) && os.Link(cached, path) == nil
}

// add writes a segment's file at path, and keeps it if it can.
func (c *segmentCache) add(id, path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o400); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(id)
	if info, err := os.Stat(path); err == nil && os.Link(path, filepath.Join(c.dir, id)) == nil {
		c.written[id] = info.ModTime()
	}
	return nil
}

// keepOnly drops the files of all other segments.
func (c *segmentCache) keepOnly(segments []archive.Segment) {
	kept := make(map[string]bool, len(segments))
	for i := range segments {
		kept[segments[i].ID] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.written {
		if !kept[id] {
			c.drop(id)
		}
	}
	if c.idle != nil {
		c.idle.Stop()
	}
	if len(segments) > 0 {
		c.idle = time.AfterFunc(cacheIdleTime, func() { c.keepOnly(nil) })
	}
}

func (c *segmentCache) drop(id string) {
	delete(c.written, id)
	_ = os.Remove(filepath.Join(c.dir, id)) // there may be none
}
