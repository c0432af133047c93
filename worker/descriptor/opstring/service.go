package opstring

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// stateField holds the state that a template's constructor is given.
const stateField = "state"

func (r *reader) compileService(s *service) {
	r.understand(s.element, slices.Concat(inheritable, []string{
		"ImplementationClass", "Exec", "Maintain", "MaxPerMachine", "ProvisionType", "SLA", "ServiceLevelAgreements",
	})...)
	s.spec = worker.Spec{Name: s.home.prefix + r.name(s.element), Take: r.template(s), Keep: true, Hosts: r.labels(s)}
	if s.spec.Action.Env = r.parameters(s); s.name == "ServiceExec" {
		r.command(s)
	} else {
		class := s.first("ImplementationClass")
		if s.spec.Action.Handler = cmp.Or(class.content(), class.attr("Name")); s.spec.Action.Handler == "" {
			r.doc.Fail(s.errorf("%s needs an ImplementationClass, which names its Go handler", s.spec.Name))
		} else {
			r.understand(class)
		}
	}
	for _, cluster := range s.blocks("Cluster") {
		for _, machine := range cluster.all("Machine") {
			s.spec.Machines = append(s.spec.Machines, r.use(machine, machine.text))
		}
	}
	r.instances(s)
}

// blocks returns the elements of a name that apply to a service, the weightiest
// last. Its own replace those of its deployment, unless they ask for them.
func (s *service) blocks(name string) []*element {
	own := s.all(name)
	if len(own) > 0 && own[0].attr("IncludeGlobalDecl") != "yes" {
		return own
	}
	return append(s.home.all(name), own...)
}

func (r *reader) value(parameter *element) string {
	value, inAttribute := parameter.attrs["value"]
	if inAttribute == (parameter.text != "") {
		r.doc.Fail(parameter.errorf("%s %.60s needs either a Value or text", parameter.name, parameter.attr("Name")))
	}
	return r.use(parameter, cmp.Or(value, parameter.text))
}

// takeParameters tuned the original's take, which a claim replaces.
var takeParameters = []string{"useWeakHashMap", "useTransactions", "timeout"}

func (r *reader) parameters(s *service) map[string]string {
	env := map[string]string{}
	for _, block := range s.blocks("Parameters") {
		for _, parameter := range block.all("Parameter") {
			if name, value := parameter.attr("Name"), r.value(parameter); slices.Contains(takeParameters, name) {
				r.ignore("the parameter " + name)
			} else {
				env[name] = value
			}
		}
	}
	return env
}

var (
	// The original spells it with two m's.
	templateKey     = regexp.MustCompile(`^temm?plateClass$`)
	templateSetting = regexp.MustCompile(`(?m)^[^/\n]*\btemm?plateClass\s*=\s*([^;]*);`)
	constructor     = regexp.MustCompile(`^new\s+(?:[\pL\pN_$]+\.)*([\pL\pN_]+)\s*\(\s*(?:(?:[\pL\pN_$]+\.)+([\pL\pN_]+)|"([^"\\]*)"|null)?\s*\)$`)
)

func (r *reader) template(s *service) (t space.Template) {
	read := func(at *element, text string) {
		parts := constructor.FindStringSubmatch(strings.TrimSpace(text))
		if parts == nil {
			r.doc.Fail(at.errorf("a template must be `new Type()` or `new Type(Enum.STATE)`, not %.100q", text))
			return
		}
		if t = space.Match(parts[1]); parts[2]+parts[3] != "" {
			t.Where = []space.Cond{space.Eq(stateField, parts[2]+parts[3])}
		}
	}
	for _, block := range s.blocks("Configuration") {
		if setting := templateSetting.FindStringSubmatch(block.text); setting != nil {
			read(block, setting[1])
		} else if block.text != "" || block.attr("file") != "" {
			r.ignore("Configuration")
		}
		for _, parameter := range block.all("Parameter", "Component") {
			if name := parameter.attr("Name"); templateKey.MatchString(name) {
				read(parameter, r.value(parameter))
			} else {
				r.ignore("the setting " + name)
			}
		}
	}
	return t
}

// labels returns one for each piece of software that the service requires.
func (r *reader) labels(s *service) (labels []string) {
	for _, requirements := range s.all("SystemRequirements", "ServiceLevelAgreements") {
		if ref := requirements.attr("ref"); ref != "" {
			shared := s.home.all("SystemRequirements")
			i := slices.IndexFunc(shared, func(e *element) bool { return e.attr("id") == ref })
			if i < 0 {
				r.doc.Fail(requirements.errorf("no SystemRequirements has the id %.60q", ref))
				continue
			}
			requirements = shared[i]
		}
		r.understand(requirements, "SystemComponent")
		for _, component := range requirements.all("SystemComponent") {
			for _, attribute := range component.all("Attribute") {
				if name := attribute.attr("Name"); name == "Name" {
					labels = append(labels, r.value(attribute))
				} else {
					r.ignore("the required " + name)
				}
			}
		}
	}
	return labels
}

var word = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
var quoted = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)

// words splits text at blanks outside quotes. Nothing else of a shell applies.
func words(text string) []string {
	all := word.FindAllString(text, -1)
	for i := range all {
		all[i] = quoted.ReplaceAllString(all[i], "$1$2")
	}
	return all
}

// command reads a ServiceExec. With a template its program runs for each entry,
// and without one it is kept running.
func (r *reader) command(s *service) {
	exec, action := s.first("Exec"), &s.spec.Action
	var command []string
	for _, e := range append(exec.all("CommandLine"), exec.all("InputArg")...) {
		command = append(command, words(r.use(e, e.text))...)
	}
	if exec.first("CommandLine").content() == "" || len(command) == 0 {
		r.doc.Fail(s.errorf("%s needs an Exec with a CommandLine", s.spec.Name))
		return
	}
	r.understand(exec, "CommandLine", "InputArg", "WorkingDirectory", "Environment")
	action.Dir = r.use(exec, exec.first("WorkingDirectory").content())
	for _, environment := range exec.all("Environment") {
		for _, variable := range environment.children {
			action.Env[variable.attr("Name")] = r.value(variable)
		}
		for _, assignment := range words(r.use(environment, environment.text)) {
			name, value, _ := strings.Cut(assignment, "=")
			action.Env[name] = value
		}
	}
	for _, word := range command {
		if file := path.Join(action.Dir, word); !path.IsAbs(word) && r.doc.IsBeside(file) {
			r.doc.Fail(r.doc.AddFiles(file))
		}
	}
	if s.spec.TakesNothing() {
		action.Run = command
	} else {
		action.Exec = command
	}
}

func (r *reader) number(e *element, what, text string, least int) int {
	n, err := strconv.Atoi(r.use(e, text))
	if err != nil || n < least || n > grid.MaxInstances {
		r.doc.Fail(e.errorf("%s must be a whole number from %d to %d, not %.40q", what, least, grid.MaxInstances, text))
	}
	return n
}

func (r *reader) instances(s *service) {
	spec := &s.spec
	if maintain := s.first("Maintain"); maintain != nil {
		spec.Instances = r.number(maintain, "Maintain", maintain.text, 0)
	}
	if spec.Instances == 0 {
		spec.Scale = new(worker.Scale)
		r.doc.Notef("%s starts with no instances: give it a Maintain, or use `space scale`", spec.Name)
	}
	if limit := s.first("MaxPerMachine"); limit != nil && limit.text != "-1" {
		if n := r.number(limit, "MaxPerMachine", limit.text, 1); limit.attr("type") == "physical" {
			spec.PerMachine = n
		} else {
			spec.PerHost = n
		}
	}
	switch kind := cmp.Or(s.first("ProvisionType").content(), s.attr("ProvisionType"), "dynamic"); kind {
	case "fixed", "dynamic":
		spec.EveryHost = kind == "fixed"
	default:
		r.doc.Fail(s.errorf("ProvisionType must be dynamic or fixed, not %.40q", kind))
	}
	for _, sla := range s.all("SLA", "ServiceLevelAgreements") {
		r.scaling(s, sla)
	}
}

// scaling reads an SLA. The one metric that every worker has is its backlog.
func (r *reader) scaling(s *service, sla *element) {
	low, lowErr := strconv.ParseFloat(cmp.Or(sla.attr("Low"), "-Inf"), 64)
	high, highErr := strconv.ParseFloat(cmp.Or(sla.attr("High"), "Inf"), 64)
	if lowErr != nil || highErr != nil || !(low <= high) {
		r.doc.Fail(sla.errorf("the SLA %.60s needs numbers, with Low no greater than High", sla.attr("ID")))
		return
	}
	policy := sla.first("PolicyHandler")
	if sla.attr("ID") != "backlog" || policy.attr("type") != "scaling" || high > math.MaxInt32 {
		r.ignore(fmt.Sprintf("the SLA %.60s", sla.attr("ID")))
		return
	}
	least := s.spec.Instances
	s.spec.Scale = &worker.Scale{Min: least, Max: grid.MaxInstances, Backlog: int(max(high, 1))}
	if most := policy.attr("max"); most != "" {
		s.spec.Scale.Max = r.number(policy, "max", most, max(least, 1))
	}
}
