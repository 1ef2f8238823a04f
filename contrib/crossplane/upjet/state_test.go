package upjet

import (
	"math/big"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	. "github.com/onsi/gomega"
)

func TestAFrameworkStateBecomesPlainValues(t *testing.T) {
	text := tftypes.NewValue(tftypes.String, "text")
	fields := map[string]tftypes.Value{
		"bool":     tftypes.NewValue(tftypes.Bool, true),
		"id":       tftypes.NewValue(tftypes.Number, int64(1<<62+1)),
		"fraction": tftypes.NewValue(tftypes.Number, big.NewFloat(0.5)),
		"null":     tftypes.NewValue(tftypes.String, nil),
		"unknown":  tftypes.NewValue(tftypes.String, tftypes.UnknownValue),
		"list":     tftypes.NewValue(tftypes.List{ElementType: tftypes.String}, []tftypes.Value{text}),
		"set":      tftypes.NewValue(tftypes.Set{ElementType: tftypes.String}, []tftypes.Value{}),
		"map":      tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, map[string]tftypes.Value{"key": text}),
	}
	object := tftypes.Object{AttributeTypes: map[string]tftypes.Type{}}
	for name, field := range fields {
		object.AttributeTypes[name] = field.Type()
	}
	NewWithT(t).Expect(plainValue(tftypes.NewValue(object, fields))).To(Equal(map[string]any{
		"bool": true, "id": int64(1<<62 + 1), "fraction": 0.5, "null": nil, "unknown": nil,
		"list": []any{"text"}, "set": []any{}, "map": map[string]any{"key": "text"},
	}))
}
