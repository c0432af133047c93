package descriptor

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func compileFiles(d *Doc, section *Node) {
	for _, n := range section.Items() {
		n.Check(d.AddFiles(n.Text()))
	}
}

// AddFiles makes a file travel with the plan, or all the files in a folder.
func (d *Doc) AddFiles(name string) error {
	if name = path.Clean(name); !fs.ValidPath(name) {
		return errOutside(name)
	}
	folder, err := fs.Sub(d.Files, path.Dir(d.File))
	if err != nil {
		return err
	}
	return fs.WalkDir(folder, name, func(file string, entry fs.DirEntry, err error) error {
		hidden := file != name && path.Base(file)[0] == '.'
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return d.errMissing(file)
		case err == nil && hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir() || d.travels(file):
			return err
		}
		info, err := fs.Stat(folder, file)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		data, err := d.ReadFile(file)
		// An upload, an embedded file and one from Windows have no mode to go by.
		executable := info.Mode()&0o100 != 0 || bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF"))
		d.Plan.Files = append(d.Plan.Files, grid.NewFile(file, data, executable))
		return err
	})
}

func (d *Doc) travels(name string) bool {
	return slices.ContainsFunc(d.Plan.Files, func(f grid.File) bool { return f.Name == name })
}

// IsBeside reports whether a word of a command names a file by the descriptor.
func (d *Doc) IsBeside(word string) bool {
	if !fs.ValidPath(path.Clean(word)) {
		return false
	}
	info, err := fs.Stat(d.Files, path.Join(path.Dir(d.File), word))
	return err == nil && info.Mode().IsRegular()
}

// checkTravels refuses a word of a command that names a file which the hosts
// would not have.
func (d *Doc) checkTravels(word *Node) {
	if name := path.Clean(word.Text()); d.IsBeside(name) && !d.travels(name) {
		word.Errorf("%s would not reach the hosts: list it, as in files: [%s]", name, name)
	}
}
