package agent

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestPodsOnTheHostsNetworkAreNotTakenForOneContainer(t *testing.T) {
	nameIn := func(namespace string) string {
		before := ipcNamespace
		defer func() { ipcNamespace = before }()
		ipcNamespace = namespace
		return newTenures("operator", "node", "").container.Name
	}
	g := NewWithT(t)
	first := nameIn("ipc:[1]")
	g.Expect(nameIn("ipc:[1]")).To(Equal(first))
	g.Expect(nameIn("ipc:[2]")).NotTo(Equal(first))
}
