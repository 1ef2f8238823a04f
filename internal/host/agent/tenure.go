package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
)

// processStart is the same for all the agents of a process, so that none is taken for another's successor.
var processStart = metav1.Now()

// ipcNamespace is the pod's, and outlives a restart of its containers. It tells apart pods that have
// their node's host name. It is empty off Linux.
var ipcNamespace, _ = os.Readlink("/proc/self/ns/ipc")

// tenures are what the process has that a successor would take over. They prove its predecessor dead.
type tenures struct {
	container v1alpha1.Tenure
	// lease must not be called before the host leads.
	lease func() v1alpha1.Tenure
}

// newTenures takes an empty lease for a host that has none.
func newTenures(operator, instance, lease string) tenures {
	// A restarted container gives its process the same ID, which no two live ones on a host share.
	// The command line tells the containers of one pod apart.
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q", operator, instance, ipcNamespace, os.Getpid(), os.Args))
	return tenures{
		container: v1alpha1.Tenure{Name: hex.EncodeToString(hash[:8]), Since: processStart},
		lease: sync.OnceValue(func() v1alpha1.Tenure {
			if lease == "" {
				return v1alpha1.Tenure{}
			}
			return v1alpha1.Tenure{Name: clip(lease, 512), Since: metav1.Now()}
		}),
	}
}

// addTo needs the report's role.
func (t tenures) addTo(spec *v1alpha1.ConcurrencyReportSpec) {
	spec.Container = t.container
	if spec.Role == v1alpha1.RoleLeader {
		spec.Lease = t.lease()
	}
}
