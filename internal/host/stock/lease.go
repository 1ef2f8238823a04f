package stock

import (
	"reflect"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Lease returns the NAMESPACE/NAME of a manager's leader lease, or "" if it has none that can be read.
func Lease(mgr manager.Manager) string {
	var lock *resourcelock.Interface
	v := find(reflect.ValueOf(mgr), "manager.controllerManager", false, maxDepth)
	if !v.IsValid() || !bind(&lock, v, "resourceLock") {
		return ""
	}
	// A lock of another type might describe the locks of all shards alike.
	if lease, ok := (*lock).(*resourcelock.LeaseLock); ok && lease != nil {
		return lease.Describe()
	}
	return ""
}
