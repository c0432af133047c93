package analytics

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

const (
	// MaxResultsSize limits the result tables of one script, as they are stored.
	MaxResultsSize = 256 << 20
	pieceSize      = 256 << 10
)

// results are a script's result tables: a DuckDB file, kept in pieces so that a
// run stores only the pieces that it has changed.
type results struct {
	Pieces []blob.Manifest `space:",omitempty"`
	Tables []string        `space:",omitempty"`
	// Sources are the types that any run has read. Only who may read them all may
	// read the tables.
	Sources []string `space:",omitempty"`
}

// fetch writes the file. If a later run has replaced it, the error is
// space.ErrNotFound.
func (r *results) fetch(ctx context.Context, s space.Space, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for _, piece := range r.Pieces {
		var data []byte
		if data, err = blob.Read(ctx, s, piece); err != nil {
			break
		} else if _, err = file.Write(data); err != nil {
			break
		}
	}
	return cmp.Or(err, file.Close())
}

// store returns the pieces of the file at path, and writes those that r lacks.
func (r *results) store(ctx context.Context, s space.Space, owner, path string, fence space.Op) (pieces []blob.Manifest, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil {
		return nil, err
	} else if info.Size() > MaxResultsSize {
		return nil, space.ErrTooLarge.Errorf("the result tables would take %s, over the limit of %s; have the script delete old rows",
			sizeText(info.Size()), sizeText(MaxResultsSize))
	}
	for buffer := make([]byte, pieceSize); ; {
		n, err := io.ReadFull(file, buffer)
		if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
		digest := space.Digest(string(buffer[:n]))
		if i := slices.IndexFunc(r.Pieces, func(m blob.Manifest) bool { return m.SHA256 == digest }); i >= 0 {
			pieces = append(pieces, r.Pieces[i])
			continue
		}
		piece, err := blob.Write(ctx, s, owner, buffer[:n], fence)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
}
