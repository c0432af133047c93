package descriptor

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// FS returns files that are held in memory, such as uploaded ones, for a Source.
// Their names are relative paths, with slashes.
func FS(files map[string][]byte) (fs.FS, error) {
	// An archive is the one fs.FS in memory that the standard library has
	// outside package testing.
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !fs.ValidPath(name) || name == "." {
			return nil, space.ErrInvalid.Errorf("%.80q is not a relative path within the descriptor's folder", name)
		}
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = w.Write(files[name])
		}
		if err != nil {
			return nil, space.ErrInvalid.Errorf("the file %.80q: %v", name, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
}
