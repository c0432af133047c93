package activity

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// A textField is a string field of an Activity, with its name in an entry.
type textField struct {
	name  string
	value *string
}

func (a *Activity) texts() [19]textField {
	return [...]textField{
		{"principal", &a.Principal}, {"serviceType", &a.ServiceType}, {"interface", &a.Interface},
		{"operation", &a.Operation}, {"fault", &a.Fault}, {"replyToId", &a.ReplyToID},
		{"destination", &a.Destination}, {"messageType", &a.MessageType}, {"content", &a.Content},
		{"processType", &a.ProcessType}, {"instanceId", &a.InstanceID}, {"version", &a.Version},
		{"status", &a.Status}, {"variableName", &a.VariableName}, {"variableType", &a.VariableType},
		{"variableValue", &a.VariableValue}, {"message", &a.Message}, {"level", &a.Level}, {"customType", &a.CustomType},
	}
}

// Fields returns the activity as the fields of an entry. So that rules and
// expressions need not search or test for nil, they also have messageId, the
// value of the Message context, and a request or response always has internal.
func (a *Activity) Fields() space.Fields { return a.fields(a.Origin.value(), space.Value{}) }

func (a *Activity) fields(origin, responseTime space.Value) space.Fields {
	fields := a.appendFields(make([]space.Field, 0, 16))
	if id := a.MessageID(); id != "" {
		fields = append(fields, space.Field{Name: "messageId", Value: space.String(id)})
	}
	if a.UnitID != "" && a.UnitIndex == 0 {
		fields = append(fields, space.Field{Name: "unitIndex", Value: space.Int(0)})
	}
	if !a.Internal && (a.IsRequest() || a.IsResponse()) {
		fields = append(fields, space.Field{Name: "internal", Value: space.Bool(false)})
	}
	if !origin.IsNull() {
		fields = append(fields, space.Field{Name: "origin", Value: origin})
	}
	if !responseTime.IsNull() {
		fields = append(fields, space.Field{Name: "responseTime", Value: responseTime})
	}
	return space.NewFields(fields...)
}

// appendFields appends the fields that are not zero.
func (a *Activity) appendFields(fields []space.Field) []space.Field {
	add := func(name string, value space.Value, present bool) {
		if present {
			fields = append(fields, space.Field{Name: name, Value: value})
		}
	}
	for name, value := range a.Other.All() {
		add(name, value, true)
	}
	add("unitId", space.String(a.UnitID), a.UnitID != "")
	add("timestamp", space.Int(a.Timestamp), a.Timestamp != 0)
	for _, f := range a.texts() {
		add(f.name, space.String(*f.value), *f.value != "")
	}
	if len(a.Context) > 0 {
		add("context", contextsValue(a.Context), true)
	}
	if len(a.Properties) > 0 {
		add("properties", propertiesValue(a.Properties), true)
	}
	add("unitIndex", space.Int(int64(a.UnitIndex)), a.UnitIndex != 0)
	add("internal", space.Bool(true), a.Internal)
	return fields
}

func contextsValue(contexts []Context) space.Value {
	items := make([]space.Value, 0, 4)
	for _, c := range contexts {
		fields := make([]space.Field, 0, 3)
		if c.Type != "" {
			fields = append(fields, space.Field{Name: "type", Value: space.String(string(c.Type))})
		}
		if fields = append(fields, space.Field{Name: "value", Value: space.String(c.Value)}); c.Timeframe != 0 {
			fields = append(fields, space.Field{Name: "timeframe", Value: space.Int(c.Timeframe)})
		}
		items = append(items, space.Map(space.NewFields(fields...)))
	}
	return space.List(items...)
}

func propertiesValue(properties map[string]string) space.Value {
	fields := make([]space.Field, 0, 8)
	for name, value := range properties {
		fields = append(fields, space.Field{Name: name, Value: space.String(value)})
	}
	slices.SortFunc(fields, func(a, b space.Field) int { return strings.Compare(a.Name, b.Name) })
	return space.Map(space.NewFields(fields...))
}

func (o Origin) value() space.Value {
	if o == (Origin{}) {
		return space.Value{}
	}
	v, _ := space.ValueOf(o) // strings always convert
	return v
}

// Of returns the activity that an entry's type and fields describe, less the
// fields that storing adds. One that is not of the usual kind goes into Other.
func Of(typeName string, fields space.Fields) Activity {
	return decode(typeName, fields, func(a *Activity, f space.Field) bool {
		return f.Name == "messageId" && f.Value.Text() == a.MessageID() || f.Name == "responseTime" && a.IsResponse()
	})
}

func fromJSON(object space.Fields) Activity {
	return decode(object.Get("type").Text(), object, func(_ *Activity, f space.Field) bool { return f.Name == "type" })
}

func decode(typeName string, fields space.Fields, omit func(*Activity, space.Field) bool) Activity {
	a := Activity{Type: typeName}
	texts := a.texts()
	var other []space.Field
	for name, v := range fields.All() {
		if i := slices.IndexFunc(texts[:], func(f textField) bool { return f.name == name }); i >= 0 && v.Kind() == space.KindString {
			*texts[i].value = v.Text()
		} else if !a.set(name, v) {
			other = append(other, space.Field{Name: name, Value: v})
		}
	}
	a.Other = space.NewFields(slices.DeleteFunc(other, func(f space.Field) bool { return omit(&a, f) })...)
	return a
}

// set sets a field that is not among texts, and reports whether it could.
func (a *Activity) set(name string, v space.Value) bool {
	switch kind := v.Kind(); {
	case name == "unitId" && (kind == space.KindString || kind == space.KindInt):
		a.UnitID = Text(v)
	case name == "unitIndex" && kind == space.KindInt:
		a.UnitIndex = int(v.Int())
	case name == "timestamp" && kind == space.KindInt:
		a.Timestamp = v.Int()
	case name == "internal" && kind == space.KindBool:
		a.Internal = v.Bool()
	case name == "context" && kind == space.KindList:
		for item := range v.Items() {
			a.Context = append(a.Context, ContextOf(item))
		}
	case name == "properties" && kind == space.KindMap:
		a.Properties = make(map[string]string, v.Len())
		for name, value := range v.Fields().All() {
			a.Properties[name] = Text(value)
		}
	case name == "origin" && kind == space.KindMap:
		return v.Fields().Decode(&a.Origin) == nil
	default:
		return false
	}
	return true
}

// ContextOf reads an item of an entry's field "context". One that is not a map
// is the value of a Conversation.
func ContextOf(item space.Value) (c Context) {
	if item.Kind() != space.KindMap {
		return Context{Value: Text(item)}
	}
	for name, v := range item.Fields().All() {
		switch name {
		case "type":
			c.Type = ContextType(Text(v))
		case "value":
			c.Value = Text(v)
		case "timeframe":
			c.Timeframe = v.Int()
		}
	}
	return c
}

// Text returns a string as it is, null as "", and any other value as JSON.
func Text(v space.Value) string {
	if v.Kind() == space.KindString || v.IsNull() {
		return v.Text()
	}
	return v.String()
}

// MarshalJSON writes the activity as RTGov does: without its zero fields.
func (a Activity) MarshalJSON() ([]byte, error) {
	a.Other = a.Other.Without("type")
	return space.NewFields(a.appendFields([]space.Field{space.F("type", a.Type)})...).MarshalJSON()
}

// UnmarshalJSON reads what MarshalJSON writes.
func (a *Activity) UnmarshalJSON(data []byte) error {
	var fields space.Fields
	err := fields.UnmarshalJSON(data)
	*a = fromJSON(fields)
	return err
}
