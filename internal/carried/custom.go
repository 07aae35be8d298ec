package carried

import (
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// CustomField holds an application's own fields, in a signal's body or in terms.
const CustomField = "customFields"

// CustomIn returns the application's fields in a body or in terms, whatever their shape.
func CustomIn(tree jsonv.Object) (fields custom.Fields) {
	if value := tree.Value(CustomField); value != nil {
		_ = fields.UnmarshalJSON(jsonv.Marshal(value)) // a tree is always valid JSON
	}
	return fields
}

// CheckCustom refuses fields that [custom.New] would not have made, as a peer's may be.
func CheckCustom(fields custom.Fields) error {
	if fields.IsZero() {
		return nil
	}
	return fields.Decode(new(any))
}

// WithCustom returns a body or terms with an application's fields, or as it is if there are none.
func WithCustom(tree jsonv.Object, fields custom.Fields) jsonv.Object {
	if fields.IsZero() {
		return tree
	}
	text := fields.String()
	value, _ := codec.ParseJSON([]byte(text), len(text)) // they were parsed before
	return tree.With(CustomField, value)
}
