// Package opstring reads GigaSpaces' gs-deployment and Rio's opstring XML into
// the same plans as YAML descriptors.
//
// A service's class names a Go handler, and a ServiceExec is a process. What
// serves only Java, such as jars and codebases, is reported as ignored. No DTD is
// fetched, and no external entity resolved.
package opstring

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/xrash/smetrics"

	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// thisSpace is the included file that stands for the space being deployed to.
const thisSpace = "gigaspace.xml"

// builtIn are the properties that need no value from the deployer.
var builtIn = map[string]string{
	"/": "/", ":": ":", "com.gigaspaces.grid.home": "", "com.gs.jini_lus.groups": "", "com.gigaspaces.system.codeserver": "",
}

// A reader compiles a file and those that it includes.
type reader struct {
	doc *descriptor.Doc
	// files holds the deployments of each file that has been read.
	files    map[string][]*deployment
	services []*service
	// ignored lists what has no meaning here, once each.
	ignored []string
}

// A deployment is an element that holds services, and what they inherit.
type deployment struct {
	*element
	// prefix starts the names of the workers of an included deployment.
	prefix string
	// includes are keyed by id. That of thisSpace has no deployments.
	includes map[string][]*deployment
}

type service struct {
	*element
	home *deployment
	spec worker.Spec
}

// Format is the descriptor.Format of XML files.
func Format(d *descriptor.Doc, data []byte) {
	r := &reader{doc: d, files: map[string][]*deployment{}}
	if r.read(path.Base(d.File), data); len(r.services) == 0 {
		d.Fail((&element{file: d.File, line: 1}).errorf("the descriptor has no ServiceBean or ServiceExec"))
	}
	names := map[string]bool{}
	for _, s := range r.services {
		if r.associate(s); names[s.spec.Name] {
			d.Fail(s.errorf("two services have the name %s", s.spec.Name))
		}
		names[s.spec.Name], d.Plan.Workers = true, append(d.Plan.Workers, s.spec)
	}
	if len(r.ignored) > 0 {
		d.Notef("ignored, as having no meaning here: %s", strings.Join(r.ignored, ", "))
	}
}

func (r *reader) ignore(what string) {
	const most = 100
	if len(r.ignored) < most && !slices.Contains(r.ignored, what) {
		r.ignored = append(r.ignored, what)
	}
}

// understand reports an element's other children as ignored, but refuses one
// that looks like a slip of the pen.
func (r *reader) understand(e *element, known ...string) {
	for _, child := range e.children {
		if slices.Contains(known, child.name) {
			continue
		}
		r.ignore(child.name)
		for _, name := range known {
			if smetrics.WagnerFischer(strings.ToLower(child.name[:min(len(child.name), 64)]), strings.ToLower(name), 1, 1, 1) <= min(len(name)/4, 2) {
				r.doc.Fail(child.errorf("unknown element %s; did you mean %s?", child.name, name))
			}
		}
	}
}

var (
	earlyProperty = regexp.MustCompile(`\$\{([\w.-]+|/|:)\}`)
	lateProperty  = regexp.MustCompile(`\$\[([\w.-]+)\]`)
)

func (r *reader) substitute(pattern *regexp.Regexp, text string) (_ string, err error) {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		value, ok := r.doc.Variables[name]
		if !ok {
			value, ok = builtIn[name]
		}
		if !ok {
			err = fmt.Errorf("%s has no value: give it one with --set %s=VALUE", match, name)
		}
		return value
	}), err
}

// use returns text of e's that is put to use, with each $[name] replaced.
func (r *reader) use(e *element, text string) string {
	text, err := r.substitute(lateProperty, text)
	if err != nil {
		r.doc.Fail(e.errorf("%v", err))
	}
	return text
}

func (r *reader) read(file string, data []byte) []*deployment {
	outermost := len(r.files) == 0
	r.files[file] = nil
	root, err := parse(file, data, func(text string) (string, error) { return r.substitute(earlyProperty, text) })
	if r.doc.Fail(err); err != nil {
		return nil
	}
	holders := []*element{root}
	if root.name == "opstring" {
		r.understand(root, "OperationalString")
		holders = root.all("OperationalString")
	} else if root.name == "aspect" {
		r.doc.Fail(root.errorf("the root element must be gs-deployment or opstring, not aspect; name a WSO2 lifecycle in a YAML descriptor, as in lifecycles: {service: FILE}"))
		return nil
	} else if root.name != "gs-deployment" {
		r.doc.Fail(root.errorf("the root element must be gs-deployment or opstring, not %.60s", root.name))
		return nil
	}
	for i, e := range holders {
		d := &deployment{element: e, prefix: r.name(e) + ".", includes: map[string][]*deployment{}}
		if outermost && i == 0 {
			r.doc.Plan.Name, d.prefix = r.name(e), ""
		}
		r.files[file] = append(r.files[file], d)
	}
	for _, d := range r.files[file] {
		r.compile(d)
	}
	return r.files[file]
}

func (r *reader) name(e *element) string {
	name := e.attr("Name")
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, func(c rune) bool { return c == '/' || unicode.IsControl(c) }) {
		r.doc.Fail(e.errorf("%s needs a Name of up to 128 characters, without a slash", e.name))
	}
	return name
}

var inheritable = []string{"Parameters", "Configuration", "Cluster", "Association", "Associations", "SystemRequirements"}

func (r *reader) compile(d *deployment) {
	serviceKinds := []string{"ServiceBean", "SpringBean", "ServiceExec"}
	r.understand(d.element, slices.Concat(serviceKinds, inheritable, []string{"Include"})...)
	for _, e := range d.children {
		if slices.Contains(serviceKinds, e.name) {
			s := &service{element: e, home: d}
			r.services = append(r.services, s)
			r.compileService(s)
		}
	}
	for _, include := range d.all("Include") {
		d.includes[cmp.Or(include.attr("id"), include.text)] = r.include(include)
	}
}

func (r *reader) include(e *element) []*deployment {
	file := strings.ReplaceAll(r.use(e, e.text), `\`, "/")
	if base := path.Base(file); base == thisSpace || base == "gigaspaces.xml" {
		return nil
	} else if file = path.Join(path.Dir(e.file), file); !r.doc.IsBeside(file) {
		file = path.Join(path.Dir(e.file), base) // its path may be that of an installation
	}
	if deployments, seen := r.files[file]; seen {
		return deployments
	}
	data, err := r.doc.ReadFile(file)
	if err != nil {
		r.doc.Fail(e.errorf("cannot include %.200s: %v", e.text, err))
		return nil
	}
	return r.read(file, data)
}

// spaceInterface matches what a service may ask for that this space provides.
var spaceInterface = regexp.MustCompile(`(JavaSpace\d*|GigaSpaces?|IJSpace|TransactionManager)$`)

func (r *reader) associate(s *service) {
	own := s.all("Association", "Associations")
	for i, a := range append(own, s.home.all("Association", "Associations")...) {
		kind, class := strings.ToLower(cmp.Or(a.attr("Type"), "uses")), cmp.Or(a.attr("Interface"), a.attr("ClassName"))
		lists := map[string]*[]string{
			"uses": new([]string), "requires": &s.spec.Requires, "colocated": &s.spec.Colocated, "opposed": &s.spec.Opposed, "isolated": &s.spec.Isolated,
		}
		list := lists[kind]
		if list == nil {
			r.doc.Fail(a.errorf("an association has the unknown Type %.40q; %s", kind, descriptor.Suggest(kind, slices.Sorted(maps.Keys(lists)))))
			continue
		}
		included, isIncluded := s.home.includes[a.attr("refid")]
		switch other := r.target(s, a, included); {
		case a.attr("refid") != "" && !isIncluded:
			r.doc.Fail(a.errorf("no Include has the id %.60q", a.attr("refid")))
		case other == s && i < len(own):
			r.doc.Fail(a.errorf("%s cannot be associated with itself", s.spec.Name))
		case other != nil && kind != "uses":
			if other != s && !slices.Contains(*list, other.spec.Name) {
				*list = append(*list, other.spec.Name)
			}
		case other == nil && kind == "requires" && (isIncluded && included == nil || spaceInterface.MatchString(cmp.Or(class, a.attr("Name")))):
			// Every worker has this space.
		case other != nil || class != "" || isIncluded && included == nil:
			r.ignore(fmt.Sprintf("the %s association to %.60s", kind, cmp.Or(a.attr("Name"), class)))
		default:
			r.doc.Fail(a.errorf("%s is associated with %.60q, which is no service of this descriptor or its includes", s.spec.Name, a.attr("Name")))
		}
	}
}

// target returns the service that an association names, or nil. Of several with
// that name, one in the same deployment is meant.
func (r *reader) target(s *service, a *element, included []*deployment) (found *service) {
	if a.attr("MatchOnName") == "no" {
		return nil
	}
	for _, other := range r.services {
		if in := a.attr("OperationalString"); other.attr("Name") != a.attr("Name") || in != "" && in != other.home.attr("Name") {
			continue
		} else if a.attr("refid") != "" && !slices.Contains(included, other.home) {
			continue
		} else if found == nil || other.home == s.home {
			found = other
		}
	}
	return found
}
