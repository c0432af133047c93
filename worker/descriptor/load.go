// Package descriptor compiles deployment descriptors to plans.
//
// It knows the sections name, files, types and workers. Other packages add theirs,
// such as workflows and rules, as a Section.
package descriptor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// MaxSize limits a descriptor together with its files.
const MaxSize = 16 << 20

// A Section compiles one top-level key of a descriptor into the Doc's plan.
type Section struct {
	Key     string
	Compile func(*Doc, *Node)
}

// A Format compiles a whole file that is not YAML into the Doc's plan, whose
// name starts as the file's.
type Format func(d *Doc, data []byte)

// A Loader knows the sections and formats that a descriptor may use.
type Loader struct {
	// Sections are compiled in this order, after types and workers.
	Sections []Section
	// Formats are keyed by extension, such as ".siddhi".
	Formats map[string]Format
	// Finish are run in order on each plan that has compiled, of any format.
	Finish []func(*Doc)
}

// A Source is a descriptor, and what it may refer to.
type Source struct {
	// Files holds the descriptor, at File, and the files that it names.
	Files fs.FS
	File  string
	// Variables are the values of ${NAME}.
	Variables map[string]string
	// Consume names the types whose originals a rule file's deployment drops.
	Consume []string
}

// A Doc is a descriptor that is being compiled.
type Doc struct {
	Source
	Plan grid.Plan

	types   map[string]space.Type
	workers map[string]bool
	// references are the names of workers in associations.
	references []*Node
	size       int64
	err        error
}

// Load compiles a descriptor. Its error is the first that it finds.
func (l *Loader) Load(source Source) (*grid.Plan, error) {
	d := &Doc{Source: source, types: map[string]space.Type{}, workers: map[string]bool{}}
	extension := path.Ext(d.File)
	data, err := d.ReadFile(path.Base(d.File))
	if err != nil {
		return nil, err
	}
	if format := l.Formats[strings.ToLower(extension)]; format != nil {
		d.Plan.Name = strings.TrimSuffix(path.Base(d.File), extension)
		format(d, data)
	} else {
		root := d.parseYAML(Text(data))
		if !root.IsMapping() && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(extension)) {
			return nil, l.errFormat(d)
		}
		l.compile(d, root)
	}
	d.checkReferences()
	for _, finish := range l.Finish {
		if d.err == nil {
			finish(d)
		}
	}
	if d.err != nil {
		return nil, d.err
	}
	return &d.Plan, nil
}

// errFormat refuses a file that neither is YAML nor has a format's extension.
func (l *Loader) errFormat(d *Doc) error {
	d.Fail(space.ErrInvalid.Errorf("%s has no keys with values", d.File))
	extensions := append([]string{".yaml"}, slices.Sorted(maps.Keys(l.Formats))...)
	return space.AsError(fmt.Errorf("%w; a descriptor is one of: %s", d.err, strings.Join(extensions, ", ")))
}

func (l *Loader) compile(d *Doc, root *Node) {
	sections := append([]Section{{"files", compileFiles}, {"types", compileTypes}, {"workers", compileWorkers}}, l.Sections...)
	keys := []string{"name"}
	for _, s := range sections {
		keys = append(keys, s.Key)
	}
	d.Plan.Name = root.Allow(keys...).Need("name").Name()
	for _, s := range sections {
		if n := root.Get(s.Key); n != nil && d.err == nil {
			s.Compile(d, n)
		}
	}
}

// Fail records err, unless that is nil or an error is already recorded.
func (d *Doc) Fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// Notef tells the deployer of something that is not an error.
func (d *Doc) Notef(format string, args ...any) {
	d.Plan.Notes = append(d.Plan.Notes, fmt.Sprintf(format, args...))
}

// ReadFile returns a file, named relative to the descriptor.
func (d *Doc) ReadFile(name string) ([]byte, error) {
	full := path.Join(path.Dir(d.File), name)
	if !fs.ValidPath(full) || path.IsAbs(name) {
		return nil, errOutside(name)
	}
	file, err := d.Files.Open(full)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.errMissing(name)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize-d.size+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	} else if d.size += int64(len(data)); d.size > MaxSize {
		return nil, space.ErrTooLarge.Errorf("with %s, the descriptor and its files are over the limit of 16 MiB", name)
	}
	return data, nil
}

func errOutside(name string) error {
	return space.ErrInvalid.Errorf("%s is outside the descriptor's folder", name)
}

func (d *Doc) errMissing(name string) error {
	if name == path.Base(d.File) {
		return space.ErrInvalid.Errorf("there is no file %s", name)
	}
	return space.ErrInvalid.Errorf("there is no file %s beside %s", name, d.File)
}

// Text decodes a text file: UTF-8, unless a byte order mark says otherwise,
// with any style of line ending.
func Text(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // these replace what is invalid
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}
