package grid

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
)

// A File is one that travels with a plan. Make it with NewFile.
type File struct {
	// Name is a relative path, with slashes.
	Name       string
	Executable bool `space:",omitempty"`
	// Data is stored apart, so a plan that is read from the space lacks it.
	Data   []byte `space:"-"`
	Digest string
}

// NewFile returns a File with its digest.
func NewFile(name string, data []byte, executable bool) File {
	return File{Name: name, Executable: executable, Data: data, Digest: space.Digest(string(data))}
}

// A Bundle is a stored set of files.
type Bundle struct {
	// Digest is as in Plan.FilesDigest.
	Digest   string
	Manifest blob.Manifest
}

// An archive is the content of a Bundle's blob.
type archive struct {
	Files []File
	Data  [][]byte
}

// FilesDigest identifies the plan's files, for worker.Spec.Files. It is empty if
// there are none.
func (p *Plan) FilesDigest() string {
	if len(p.Files) == 0 {
		return ""
	}
	return revisionOf("", archive{Files: p.Files})
}

func (p *Plan) filesOwner() string { return p.Name + "//files" }

func (p *Plan) findBundle(digest string) *Bundle {
	for i := 0; p != nil && i < len(p.Bundles); i++ {
		if p.Bundles[i].Digest == digest {
			return &p.Bundles[i]
		}
	}
	return nil
}

// bundle gives each program its files, and the plan the bundles that its
// workers name. The one that is not stored yet has no manifest.
func (p *Plan) bundle(previous *Plan) error {
	own := p.FilesDigest()
	p.Workers, p.Bundles = slices.Clone(p.Workers), nil
	for i := range p.Workers {
		spec := &p.Workers[i]
		if spec.Files == "" && spec.Action.Command() != nil {
			spec.Files = own
		}
		switch stored := previous.findBundle(spec.Files); {
		case spec.Files == "" || p.findBundle(spec.Files) != nil:
		case stored != nil:
			p.Bundles = append(p.Bundles, *stored)
		case spec.Files == own:
			p.Bundles = append(p.Bundles, Bundle{Digest: own})
		default:
			return space.ErrInvalid.Errorf("worker %s names files that the plan does not have", spec.Name)
		}
	}
	return nil
}

// upload stores the plan's files, if it has to, and returns what it wrote.
func (p *Plan) upload(ctx context.Context, s space.Space) (blob.Manifest, error) {
	if p == nil {
		return blob.Manifest{}, nil
	}
	bundle := p.findBundle(p.FilesDigest())
	if bundle == nil || bundle.Manifest.ID != "" {
		return blob.Manifest{}, nil
	}
	a := archive{Files: p.Files}
	for _, f := range p.Files {
		if f.Digest != space.Digest(string(f.Data)) {
			return blob.Manifest{}, space.ErrInvalid.Errorf("the file %s does not match its digest", f.Name)
		}
		a.Data = append(a.Data, f.Data)
	}
	fields, err := space.Marshal(a)
	if err == nil {
		bundle.Manifest, err = blob.Write(ctx, s, p.filesOwner(), []byte(fields.Encoded()))
	}
	return bundle.Manifest, err
}

func (p *Plan) dropUnusedFiles() space.Op {
	var keep []blob.Manifest
	for _, b := range p.Bundles {
		keep = append(keep, b.Manifest)
	}
	return blob.DropOwned(p.filesOwner(), keep...)
}

// workdirs are the folders in which a host's programs run. The instances that
// have the same deployment and files share one, which goes with the last.
type workdirs struct {
	mu   sync.Mutex
	open map[string]*workdir
}

type workdir struct {
	path  string
	users int
}

// acquire returns a folder with the files of a digest, and how to give it up.
func (w *workdirs) acquire(ctx context.Context, s space.Space, plan *Plan, digest string) (path string, release func(), _ error) {
	key := plan.qualify(digest)
	w.mu.Lock()
	defer w.mu.Unlock()
	dir := w.open[key]
	if dir == nil {
		path, err := os.MkdirTemp("", "tuplegrid-work-")
		if bundle := plan.findBundle(digest); err == nil && bundle != nil {
			err = unpack(ctx, s, bundle.Manifest, path)
		}
		if err != nil {
			_ = os.RemoveAll(path) // err says what is wrong
			return "", nil, fmt.Errorf("fetching the deployment's files: %w", err)
		}
		dir = &workdir{path: path}
		w.open[key] = dir
	}
	dir.users++
	return dir.path, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if dir.users--; dir.users == 0 {
			delete(w.open, key)
			_ = os.RemoveAll(dir.path) // it is a temporary folder
		}
	}, nil
}

func unpack(ctx context.Context, s space.Space, manifest blob.Manifest, dir string) error {
	data, err := blob.Read(ctx, s, manifest)
	if err != nil {
		return err
	}
	var a archive
	if fields, err := space.DecodeFields(string(data)); err != nil || fields.Decode(&a) != nil || len(a.Data) != len(a.Files) {
		return errors.New("they are damaged")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// A child that is forked now would hold a file open for writing, and
	// running that file would fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for i, f := range a.Files {
		name, mode := filepath.FromSlash(f.Name), os.FileMode(0o600)
		if f.Executable {
			mode = 0o700
		}
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, a.Data[i], mode)); err != nil {
			return err
		}
	}
	return nil
}
