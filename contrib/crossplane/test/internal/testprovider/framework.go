package testprovider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// frameworkProvider is the Terraform provider of FrameworkThing.
type frameworkProvider struct{ service *cloud.Cloud }

func (frameworkProvider) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = providerName
}

func (frameworkProvider) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse) {}

func (frameworkProvider) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {
}

func (frameworkProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (p frameworkProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return frameworkResource(p) }}
}

type frameworkResource struct{ service *cloud.Cloud }

type frameworkModel struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
	Size types.Int64  `tfsdk:"size"`
}

func modelOf(item cloud.Item) frameworkModel {
	return frameworkModel{types.StringValue(item.ID), types.StringValue(item.Name), types.Int64Value(item.Size)}
}

// frameworkData is a plan or a state.
type frameworkData interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

func frameworkItem(ctx context.Context, data frameworkData, diagnostics *diag.Diagnostics) cloud.Item {
	var model frameworkModel
	diagnostics.Append(data.Get(ctx, &model)...)
	return cloud.Item{ID: model.ID.ValueString(), Name: model.Name.ValueString(), Size: model.Size.ValueInt64()}
}

func (frameworkResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = apis.TerraformType("FrameworkThing")
}

func (frameworkResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"id":   schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
		"name": schema.StringAttribute{Required: true},
		"size": schema.Int64Attribute{Required: true},
	}
}

func (r frameworkResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	switch item, found, err := r.service.Read(ctx, frameworkItem(ctx, request.State, &response.Diagnostics)); {
	case err != nil:
		response.Diagnostics.AddError("read failed", err.Error())
	case !found:
		response.State.RemoveResource(ctx)
	default:
		response.Diagnostics.Append(response.State.Set(ctx, modelOf(item))...)
	}
}

func (r frameworkResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	r.write(ctx, cloud.Create, request.Plan, &response.State, &response.Diagnostics)
}

func (r frameworkResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	r.write(ctx, cloud.Update, request.Plan, &response.State, &response.Diagnostics)
}

func (r frameworkResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	r.write(ctx, cloud.Delete, request.State, &response.State, &response.Diagnostics)
}

func (r frameworkResource) write(ctx context.Context, verb cloud.Verb, data frameworkData, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	item, err := r.service.Write(ctx, verb, frameworkItem(ctx, data, diagnostics))
	if err != nil {
		diagnostics.AddError(string(verb)+" failed", err.Error())
	}
	if err == nil || verb == cloud.Create && item.ID != "" {
		diagnostics.Append(state.Set(ctx, modelOf(item))...)
	}
}
