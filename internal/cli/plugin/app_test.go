package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

func TestAPastedCommandGoesToTheSameClusterAsTheSameUser(t *testing.T) {
	for given, repeated := range map[string]string{
		"--cluster prod --user prod-admin":                                       " --cluster prod --user prod-admin",
		"--server https://prod --client-certificate c --client-key k":            " --server https://prod --client-certificate c --client-key k",
		"--as admin --as-uid 7 --as-group sre --as-group $(id)":                  " --as admin --as-uid 7 --as-group sre --as-group '$(id)'",
		"--context prod --certificate-authority metrics-ca":                      " --context prod",
		"--server https://prod --certificate-authority ca --tls-server-name api": " --server https://prod --certificate-authority ca --tls-server-name api",
		"--server https://prod --insecure-skip-tls-verify":                       " --server https://prod --insecure-skip-tls-verify",
		"--context prod --token secret":                                          ` --context prod --token "${TOKEN:?set it to your token}"`,
	} {
		t.Run(given, func(t *testing.T) {
			g := NewWithT(t)
			a := &App{Config: genericclioptions.NewConfigFlags(true)}
			flags := (&cobra.Command{}).Flags()
			a.Config.AddFlags(flags)
			g.Expect(flags.Parse(strings.Fields(given))).To(Succeed())
			g.Expect(a.ClusterFlags()).To(Equal(repeated))
		})
	}
}
