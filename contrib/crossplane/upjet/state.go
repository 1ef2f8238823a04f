package upjet

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"

	"github.com/crossplane/upjet/v2/pkg/config"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	tjjson "github.com/crossplane/upjet/v2/pkg/resource/json"
	fwresource "github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"k8s.io/apimachinery/pkg/types"
)

// state is what Terraform knows of a resource. Upjet keeps it in the pod, so a restart loses it.
type state struct {
	// attributes has the form that Upjet gives a provider's functions. It is empty if nothing exists.
	attributes map[string]any
	// private is the provider's own data, which Upjet saves only for the CLI client.
	private []byte
}

// trackedState reads the state of the plugin SDK client or the plugin framework client.
func trackedState(ctx context.Context, tracker *tjcontroller.AsyncTracker, cfg *config.Resource) (state, error) {
	switch {
	case tracker.HasFrameworkTFState():
		return frameworkState(ctx, tracker, cfg)
	case tracker.HasState():
		return sdkState(tracker, cfg)
	default:
		return state{}, nil
	}
}

func sdkState(tracker *tjcontroller.AsyncTracker, cfg *config.Resource) (state, error) {
	objectType := cfg.TerraformResource.CoreConfigSchema().ImpliedType()
	object, err := tracker.GetTfState().AttrsAsObjectValue(objectType)
	if err != nil {
		return state{}, err
	}
	attributes, err := schema.StateValueToJSONMap(object, objectType)
	return state{attributes: attributes}, err
}

func frameworkState(ctx context.Context, tracker *tjcontroller.AsyncTracker, cfg *config.Resource) (state, error) {
	var described fwresource.SchemaResponse
	cfg.TerraformPluginFrameworkResource.Schema(ctx, fwresource.SchemaRequest{}, &described)
	object, err := tracker.GetFrameworkTFState().Unmarshal(described.Schema.Type().TerraformType(ctx))
	if err != nil {
		return state{}, err
	}
	plain, err := plainValue(object)
	attributes, _ := plain.(map[string]any) // A null object has none.
	return state{attributes: attributes}, err
}

// cliState reads the state file of a resource's workspace, which Upjet names after its UID.
func cliState(uid types.UID) (state, error) {
	text, err := os.ReadFile(filepath.Join(os.TempDir(), string(uid), "terraform.tfstate"))
	if err != nil {
		return state{}, err
	}
	var file tjjson.StateV4
	if err := tjjson.JSParser.Unmarshal(text, &file); err != nil {
		return state{}, err
	}
	if file.GetAttributes() == nil {
		return state{}, nil
	}
	s := state{private: file.GetPrivateRaw()}
	err = tjjson.JSParser.Unmarshal(file.GetAttributes(), &s.attributes)
	return s, err
}

// plainValue turns a Terraform value into maps, slices and scalars. What a failed create has left
// unknown becomes nil.
func plainValue(value tftypes.Value) (any, error) {
	if !value.IsKnown() || value.IsNull() {
		return nil, nil
	}
	switch value.Type().(type) {
	case tftypes.Object, tftypes.Map:
		return plainMap(value)
	case tftypes.List, tftypes.Set, tftypes.Tuple:
		return plainSlice(value)
	}
	switch {
	case value.Type().Is(tftypes.String):
		return scalar[string](value)
	case value.Type().Is(tftypes.Bool):
		return scalar[bool](value)
	case value.Type().Is(tftypes.Number):
		return plainNumber(value)
	default:
		return nil, fmt.Errorf("cannot read a value of type %s", value.Type())
	}
}

func plainMap(value tftypes.Value) (map[string]any, error) {
	var fields map[string]tftypes.Value
	failures := value.As(&fields)
	plain := make(map[string]any, len(fields))
	for name, field := range fields {
		converted, err := plainValue(field)
		plain[name] = converted
		failures = errors.Join(failures, err)
	}
	return plain, failures
}

func plainSlice(value tftypes.Value) ([]any, error) {
	var elements []tftypes.Value
	failures := value.As(&elements)
	plain := make([]any, len(elements))
	for i, element := range elements {
		converted, err := plainValue(element)
		plain[i] = converted
		failures = errors.Join(failures, err)
	}
	return plain, failures
}

// plainNumber keeps a whole number whole, since it may be an ID.
func plainNumber(value tftypes.Value) (any, error) {
	number, err := scalar[big.Float](value)
	if whole, accuracy := number.Int64(); accuracy == big.Exact {
		return whole, err
	}
	fraction, _ := number.Float64()
	return fraction, err
}

func scalar[T string | bool | big.Float](value tftypes.Value) (T, error) {
	var plain T
	err := value.As(&plain)
	return plain, err
}
