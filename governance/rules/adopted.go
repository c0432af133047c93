package rules

import (
	"context"
	"errors"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

// Adopted reports whether a rule, by its service's Owner, has changed to config.
// Until then it may still send rows where its earlier configuration did.
func Adopted(ctx context.Context, s space.Space, owner string, config space.Fields) (bool, error) {
	state, err := space.Read[progress](ctx, s, space.WithUnique(owner))
	if errors.Is(err, space.ErrNotFound) || err == nil && state.Value.Checkpoint.Size == 0 {
		return false, nil
	} else if err != nil {
		return false, err
	}
	data, err := blob.Read(ctx, s, state.Value.Checkpoint)
	if errors.Is(err, space.ErrNotFound) { // a later one has replaced it
		return false, nil
	} else if err != nil {
		return false, err
	}
	running, _, err := decodeCheckpoint(data)
	return running == config, err
}
