package registry

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Validator is a gate from WSO2's XML. Its attributes and properties are an
// artifact's fields.
type Validator struct {
	Class string `json:"class"`
	// Unknown says why it cannot be evaluated. It then never passes.
	Unknown string `json:"unknown,omitempty"`
	// Fields must each have a value. If there is a Pattern, all their values
	// must match it in full or, with AtLeastOne, one of them.
	Fields     []string `json:"fields,omitempty"`
	Pattern    string   `json:"pattern,omitempty"`
	AtLeastOne bool     `json:"atLeastOne,omitempty"`
	// Item must be ticked or, with Unticked, must not be.
	Item     string `json:"item,omitempty"`
	Unticked bool   `json:"unticked,omitempty"`
}

const stockValidators = "org.wso2.carbon.governance.registry.extensions.validators."

// newValidator returns the validator that a Java class and its parameters stand
// for, in a state that has these items.
func newValidator(class string, parameters map[string]string, items []CheckItem) Validator {
	v := Validator{Class: strings.TrimPrefix(class, stockValidators)}
	take := func(name string) string {
		value, ok := parameters[name]
		if delete(parameters, name); !ok {
			v.Unknown = "it lacks the parameter " + name
		}
		return value
	}
	flag := func(name string, otherwise bool) bool {
		if _, given := parameters[name]; !given {
			return otherwise
		}
		return strings.EqualFold(take(name), "true")
	}
	switch class {
	case stockValidators + "AttributeExistenceValidator":
		if v.Fields = splitList(take("attributes")); len(v.Fields) == 0 {
			v.Unknown = "it names no attributes"
		}
	case stockValidators + "AttributeValueValidator":
		v.Fields, v.Pattern, v.AtLeastOne = []string{take("attribute")}, "^(?:"+take("pattern")+")$", flag("atLeastOne", false)
	case stockValidators + "PropertyValueValidator":
		v.Fields, v.Pattern = []string{take("propertyName")}, "^"+regexp.QuoteMeta(take("propertyValue"))+"$"
	case stockValidators + "CheckItemTickedValidator":
		if i, err := strconv.Atoi(take("itemIndex")); err == nil && i >= 0 && i < len(items) {
			v.Item, v.Unticked = items[i].Name, !flag("checked", true)
		} else {
			v.Unknown = "its itemIndex is not that of a check item"
		}
	default:
		return Validator{Class: v.Class, Unknown: "it is Java code; use `require` in a YAML lifecycle instead"}
	}
	if _, err := regexp.Compile(v.Pattern); err != nil {
		v.Unknown = "its pattern is not RE2: " + err.Error()
	} else if v.Unknown == "" && len(parameters) > 0 {
		v.Unknown = "it has unknown parameters: " + listed(sortedKeys(parameters))
	}
	return v
}

// check returns why an artifact does not pass, or "".
func (v *Validator) check(fields space.Fields, stay *Stay) string {
	switch ticked := slices.Contains(stay.Checked, v.Item); {
	case v.Unknown != "":
		return fmt.Sprintf("the validator %s cannot be evaluated: %s", v.Class, v.Unknown)
	case v.Item != "" && ticked && v.Unticked:
		return fmt.Sprintf("%s needs %q not to be ticked", v.Class, v.Item)
	case v.Item != "" && !ticked && !v.Unticked:
		return fmt.Sprintf("%s needs %q to be ticked", v.Class, v.Item)
	}
	pattern, err := regexp.Compile(v.Pattern)
	if err != nil {
		return err.Error()
	}
	for _, name := range v.Fields {
		values := texts(fields.Get(name))
		matching := len(slices.DeleteFunc(slices.Clone(values), func(text string) bool { return !pattern.MatchString(text) }))
		if len(values) == 0 {
			return fmt.Sprintf("%s needs the field %s", v.Class, name)
		} else if matching == 0 || matching < len(values) && !v.AtLeastOne {
			return fmt.Sprintf("%s needs the field %s to match %s", v.Class, name, v.Pattern)
		}
	}
	return ""
}

// texts returns a field as WSO2 has attributes: any number of strings.
func texts(v space.Value) (all []string) {
	switch v.Kind() {
	case space.KindNull:
	case space.KindString:
		all = append(all, v.Text())
	case space.KindList:
		for item := range v.Items() {
			all = append(all, texts(item)...)
		}
	default:
		all = append(all, v.String())
	}
	return all
}

// blocksWhileTicked reports whether unticking an item can open a gate.
func (s *State) blocksWhileTicked(item string) bool {
	return slices.ContainsFunc(s.Transitions, func(t Transition) bool {
		return slices.ContainsFunc(t.Validators, func(v Validator) bool { return v.Item == item && v.Unticked })
	})
}
