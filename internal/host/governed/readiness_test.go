package governed

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/internal/limiter"
)

// withStatus is a kind whose status has any shape.
type withStatus[Status any] struct {
	metav1.PartialObjectMetadata

	Status Status `json:"status"`
}

// These are the shapes in which projects keep their conditions.
type (
	PlainStatus struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	embeddedStatus        struct{ PlainStatus }
	embeddedPointerStatus struct{ *PlainStatus }
	pointersStatus        struct {
		Conditions []*struct{ Type, Status *string } `json:"conditions"`
	}
)

func everyShape() []client.Object {
	return []client.Object{
		&corev1.Pod{}, &unstructured.Unstructured{}, &withStatus[PlainStatus]{}, &withStatus[*PlainStatus]{},
		&withStatus[embeddedStatus]{}, &withStatus[embeddedPointerStatus]{}, &withStatus[pointersStatus]{},
	}
}

func withContent(g *WithT, object client.Object, content string) client.Object {
	g.Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+content+"}"), object)).To(Succeed())
	return object
}

func TestReadinessIsTheWorseOfReadyAndSyncedInEveryShapeOfObject(t *testing.T) {
	g := NewWithT(t)
	for content, readiness := range map[string]limiter.Readiness{
		``:                             limiter.Ready,
		`status: {}`:                   limiter.Ready,
		`status: {conditions: [null]}`: limiter.Ready,
		`status: {conditions: [{type: Ready, status: "True"}, {type: Stalled, status: "False"}]}`:   limiter.Ready,
		`status: {conditions: [{type: Ready, status: "Unknown"}]}`:                                  limiter.ReadinessUnknown,
		`status: {conditions: [{type: Ready, status: "False"}, {type: Synced, status: "Unknown"}]}`: limiter.NotReady,
		`status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}`:    limiter.NotReady,
	} {
		for _, object := range everyShape() {
			g.Expect(readinessOf(withContent(g, object, content))).To(Equal(readiness), "%T with %s", object, content)
		}
	}
}

func TestAnObjectWithoutUsualConditionsIsReady(t *testing.T) {
	g := NewWithT(t)
	for _, object := range []client.Object{
		nil,
		&corev1.ConfigMap{},
		&metav1.PartialObjectMetadata{},
		withContent(g, &withStatus[string]{}, `status: failed`),
		withContent(g, &withStatus[struct{ Conditions map[string]bool }]{}, `status: {conditions: {Ready: false}}`),
		withContent(g, &withStatus[struct{ Conditions []string }]{}, `status: {conditions: [Ready]}`),
		withContent(g, &unstructured.Unstructured{}, `status: failed`),
		withContent(g, &unstructured.Unstructured{}, `status: {conditions: [Ready, {type: 1}]}`),
	} {
		g.Expect(readinessOf(object)).To(Equal(limiter.Ready), "%T", object)
	}
}

func TestReadingReadinessAllocatesNothing(t *testing.T) {
	g := NewWithT(t)
	for _, object := range everyShape() {
		withContent(g, object, `status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True"}]}`)
		g.Expect(testing.AllocsPerRun(100, func() { readinessOf(object) })).To(BeZero(), "%T", object)
	}
}
