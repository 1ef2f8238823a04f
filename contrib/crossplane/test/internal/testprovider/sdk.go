package testprovider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// sdkProvider is the Terraform provider of every kind but FrameworkThing.
func sdkProvider(service *cloud.Cloud) *schema.Provider {
	provider := &schema.Provider{ResourcesMap: map[string]*schema.Resource{}}
	for _, kind := range []string{"SDKThing", "ClusterThing", "CLIThing", "SyncThing"} {
		provider.ResourcesMap[apis.TerraformType(kind)] = &schema.Resource{
			Schema: map[string]*schema.Schema{
				"name": {Type: schema.TypeString, Required: true},
				"size": {Type: schema.TypeInt, Required: true},
			},
			ReadContext:   sdkRead(service),
			CreateContext: sdkWrite(service, cloud.Create),
			UpdateContext: sdkWrite(service, cloud.Update),
			DeleteContext: sdkWrite(service, cloud.Delete),
		}
	}
	return provider
}

func sdkItem(data *schema.ResourceData) cloud.Item {
	return cloud.Item{ID: data.Id(), Name: data.Get("name").(string), Size: int64(data.Get("size").(int))}
}

func sdkRead(service *cloud.Cloud) schema.ReadContextFunc {
	return func(ctx context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
		item, _, err := service.Read(ctx, sdkItem(data))
		if err != nil {
			return diag.FromErr(err)
		}
		data.SetId(item.ID) // Empty if it was not found.
		return diag.FromErr(errors.Join(data.Set("name", item.Name), data.Set("size", item.Size)))
	}
}

func sdkWrite(service *cloud.Cloud, verb cloud.Verb) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(ctx context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
		item, err := service.Write(ctx, verb, sdkItem(data))
		data.SetId(item.ID)
		return diag.FromErr(err)
	}
}
