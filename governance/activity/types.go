package activity

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// Types returns the declarations of the standard subtypes.
func Types() []space.Type {
	texts := func(names string) (fields []space.FieldType) {
		for name := range strings.FieldsSeq(names) {
			fields = append(fields, space.FieldType{Name: name, Kind: space.KindString})
		}
		return fields
	}
	common := append(texts("unitId principal"),
		space.FieldType{Name: "unitIndex", Kind: space.KindInt}, space.FieldType{Name: "timestamp", Kind: space.KindInt},
		space.FieldType{Name: "context", Kind: space.KindList}, space.FieldType{Name: "properties", Kind: space.KindMap},
		space.FieldType{Name: "origin", Kind: space.KindMap})
	subtype := func(name string, fields ...[]space.FieldType) space.Type {
		return space.Type{Name: name, Extends: Entries, Fields: slices.Concat(common, slices.Concat(fields...))}
	}
	call := append(texts("serviceType interface operation fault messageType content messageId"), space.FieldType{Name: "internal", Kind: space.KindBool})
	reply := append(texts("replyToId"), space.FieldType{Name: "responseTime", Kind: space.KindInt})
	message := texts("destination messageType content messageId")
	return []space.Type{
		subtype(RequestSent, call), subtype(RequestReceived, call),
		subtype(ResponseSent, call, reply), subtype(ResponseReceived, call, reply),
		subtype(MessageSent, message), subtype(MessageReceived, message),
		subtype(ProcessStarted, texts("processType instanceId version")),
		subtype(ProcessCompleted, texts("processType instanceId status")),
		subtype(ProcessVariableSet, texts("processType instanceId variableName variableType variableValue")),
		subtype(LogMessage, texts("message level")),
		subtype(CustomActivity, texts("customType")),
	}
}

// IsStandard reports whether a type is one of Types.
func IsStandard(typeName string) bool {
	switch typeName {
	case RequestSent, RequestReceived, ResponseSent, ResponseReceived, MessageSent, MessageReceived,
		ProcessStarted, ProcessCompleted, ProcessVariableSet, LogMessage, CustomActivity:
		return true
	default:
		return false
	}
}
