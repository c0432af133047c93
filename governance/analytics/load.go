package analytics

import (
	"context"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/space"
)

const (
	activityType = "Activity"
	// Live entries go to the spool in files of at most this many rows and bytes.
	fileRows, fileBytes = 16 << 10, 8 << 20
	// fetchers is how many segments are fetched at a time.
	fetchers = 4
)

// defineType copies a type's entries, live and stored, to the spool.
func (c *catalog) defineType(ctx context.Context, name string) ([]string, error) {
	if err := c.mayRead(ctx, name); err != nil {
		return nil, err
	}
	table := newUnion()
	for _, typeName := range c.types {
		if c.isA(name, typeName) || c.isA(typeName, name) {
			table.declare(c.declared[typeName].Fields)
		}
	}
	live := space.Scan(ctx, c.caller, space.ReadOp{Search: space.Find(space.Match(name), fileRows/2), Status: space.Live})
	if isActivity := c.isA(name, activityType); isActivity || c.stored[name] {
		view, err := archive.Open(ctx, c.space)
		if err == nil {
			err = c.addStored(ctx, table, name, view)
		}
		if errors.Is(err, archive.ErrStale) && c.refetches < maxRefetches {
			c.refetches++
			return c.defineType(ctx, name)
		} else if err != nil {
			return nil, err
		} else if isActivity {
			live = c.pending(ctx, name, view)
		}
	}
	if err := c.addLive(table, live); err != nil {
		return nil, err
	}
	c.sources = append(append(c.sources, name), table.types()...)
	return []string{table.view(name)}, nil
}

// shows reports whether the table of one type has the activities of another.
func (c *catalog) shows(ctx context.Context, table, typeName string) (bool, error) {
	if table != activityType && !c.isA(typeName, table) {
		return false, nil
	}
	err := c.mayRead(ctx, typeName)
	if errors.Is(err, space.ErrDenied) {
		return false, nil
	}
	return err == nil, err
}

func (c *catalog) pending(ctx context.Context, name string, view *archive.View) iter.Seq2[space.Entry, error] {
	return func(yield func(space.Entry, error) bool) {
		for _, e := range view.Pending {
			if shown, err := c.shows(ctx, name, e.Type); (shown || err != nil) && !yield(e, err) {
				return
			}
		}
	}
}

func (c *catalog) addStored(ctx context.Context, table *union, name string, view *archive.View) error {
	c.segments.keepOnly(view.Segments)
	files := make([]string, len(view.Segments))
	g, fetching := errgroup.WithContext(ctx)
	g.SetLimit(fetchers)
	for i := range view.Segments {
		stored := &view.Segments[i]
		if shown, err := c.shows(ctx, name, stored.Type); err != nil {
			return errors.Join(err, g.Wait())
		} else if !shown {
			continue
		}
		file := c.newFile()
		if c.segments.link(stored.ID, c.spool.path(file)) {
			files[i] = file
			continue
		}
		g.Go(func() error {
			data, err := view.Data(fetching, stored)
			if data == nil {
				return err
			}
			files[i] = file
			return c.segments.add(stored.ID, c.spool.path(file), data)
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	for i, file := range files {
		if stored := &view.Segments[i]; file != "" {
			table.addStored(file, stored.Type, stored.Columns)
		}
	}
	return nil
}

// addLive writes entries as segments, a type a file.
func (c *catalog) addLive(table *union, entries iter.Seq2[space.Entry, error]) error {
	batches, rows, bytes := map[string][]space.Entry{}, 0, 0
	flush := func() error {
		for _, typeName := range slices.Sorted(maps.Keys(batches)) {
			table.admit(batches[typeName])
			data, columns, err := segment.Encode(batches[typeName])
			if err != nil {
				return err
			}
			file := c.newFile()
			if err := os.WriteFile(c.spool.path(file), data, 0o400); err != nil {
				return err
			}
			table.addFile(file, typeName, columns)
		}
		clear(batches)
		rows, bytes = 0, 0
		return nil
	}
	for e, err := range entries {
		if err != nil {
			return err
		}
		batches[e.Type] = append(batches[e.Type], e)
		if rows, bytes = rows+1, bytes+e.Fields.Size(); rows == fileRows || bytes >= fileBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
