package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Windows are the times at which a policy applies. They may overlap.
//
// +listType=atomic
// +kubebuilder:validation:MaxItems=16
// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list a window, as in [{schedule: '0 18 * * FRI', duration: 62h}], or remove windows to apply at all times"
type Windows []Window

// Window is a period that recurs on a schedule, or that comes once.
//
// +kubebuilder:validation:XValidation:rule="has(self.schedule) != has(self.start)",message="give either schedule, for a window that recurs, or start, for one that comes once"
// +kubebuilder:validation:XValidation:rule="!has(self.timeZone) || !has(self.start)",fieldPath=".timeZone",message="timeZone goes with schedule; give start an offset instead, as in 2027-12-20T00:00:00+01:00"
type Window struct {
	// schedule says when the window opens, as in a CronJob, such as "0 18 * * FRI".
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'^(@[a-z]+|\s*[^\s=@]+(\s+\S+){4}\s*)$')`,message="write five fields, for the minute, hour, day, month and weekday, such as '0 18 * * FRI'; a zone goes in timeZone"
	Schedule string `json:"schedule,omitempty"`

	// timeZone is that of the schedule, such as Europe/Berlin. If absent, it is UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self != 'Local' && self.matches('^[A-Z][-+_A-Za-z0-9]*(/[A-Z][-+_A-Za-z0-9]*)*$')`,message="write a zone of the IANA database, such as Europe/Berlin or UTC"
	TimeZone string `json:"timeZone,omitempty"`

	// start is when the window opens for the only time, such as 2027-12-20T00:00:00Z.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Start *metav1.Time `json:"start,omitempty"`

	// duration is how long the window stays open, from 1m to 744h, such as 62h. It is elapsed time,
	// whatever daylight saving time does meanwhile.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches(r'^(\d{1,7}(\.\d+)?[smh])+$') && duration(self) >= duration('1m') && duration(self) <= duration('744h')`,message="write a duration from 1m to 744h, such as 30m or 62h; there is no unit for days"
	Duration string `json:"duration"`
}
