package governed

import (
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/limiter"
)

// readiness is limiter.Config.Readiness. It reads the cache that the operator already has.
func (c *Controller[K]) readiness(key K) limiter.Readiness {
	request, isRequest := any(key).(reconcile.Request)
	objects := c.objects.Load()
	if !isRequest || objects == nil {
		return limiter.Ready
	}
	object, _ := objects.get(request.NamespacedName)
	return readinessOf(object)
}

// readinessOf returns the worse of the Ready and Synced conditions in status.conditions. It copies nothing.
func readinessOf(object client.Object) limiter.Readiness {
	switch object := object.(type) {
	case nil:
		return limiter.Ready
	case runtime.Unstructured:
		return unstructuredReadiness(object.UnstructuredContent())
	default:
		return typedReadiness(reflect.ValueOf(object))
	}
}

func conditionReadiness(conditionType, status string) limiter.Readiness {
	switch {
	case conditionType != "Ready" && conditionType != "Synced", status == string(metav1.ConditionTrue):
		return limiter.Ready
	case status == string(metav1.ConditionFalse):
		return limiter.NotReady
	default:
		return limiter.ReadinessUnknown
	}
}

func unstructuredReadiness(content map[string]any) limiter.Readiness {
	field, _, _ := unstructured.NestedFieldNoCopy(content, "status", "conditions")
	conditions, _ := field.([]any)
	worst := limiter.Ready
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		conditionType, _ := condition["type"].(string)
		status, _ := condition["status"].(string)
		worst = max(worst, conditionReadiness(conditionType, status))
	}
	return worst
}

// typedReadiness uses reflection, because projects have condition types and accessors of their own.
func typedReadiness(object reflect.Value) limiter.Readiness {
	conditions := fieldOf(fieldOf(object, "Status"), "Conditions")
	worst := limiter.Ready
	if conditions.Kind() != reflect.Slice {
		return worst
	}
	for i := range conditions.Len() {
		conditionType := fieldOf(conditions.Index(i), "Type")
		status := fieldOf(conditions.Index(i), "Status")
		if conditionType.Kind() == reflect.String && status.Kind() == reflect.String {
			worst = max(worst, conditionReadiness(conditionType.String(), status.String()))
		}
	}
	return worst
}

// fieldName names a field of a struct type.
type fieldName struct {
	of   reflect.Type
	name string
}

// fieldPaths maps a fieldName to its index path, which is empty if there is no such field. Looking
// one up among embedded structs takes many allocations.
var fieldPaths sync.Map

// fieldOf follows pointers and embedded structs. It returns the zero Value if there is no such field.
func fieldOf(value reflect.Value, name string) reflect.Value {
	value = reflect.Indirect(value)
	if value.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	key := fieldName{value.Type(), name}
	cached, known := fieldPaths.Load(key)
	if !known {
		field, _ := value.Type().FieldByName(name)
		cached, _ = fieldPaths.LoadOrStore(key, field.Index)
	}
	path := cached.([]int)
	if len(path) == 0 {
		return reflect.Value{}
	}
	// The only error is an embedded pointer that is nil.
	field, _ := value.FieldByIndexErr(path)
	return reflect.Indirect(field)
}
