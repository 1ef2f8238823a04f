package v1alpha1

// UngovernedController is a controller that runs as it would without Sluice.
type UngovernedController struct {
	// name is the controller's name, or else its Go type.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name"`

	// message gives the cause and the fix.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Message string `json:"message"`
}
