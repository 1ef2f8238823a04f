package agent

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// defaultPolicyWait is as long as controller-runtime waits for a cache.
	defaultPolicyWait = 2 * time.Minute
	// defaultDrainTimeout fits inside the 10 s grace period of kubebuilder's Deployment.
	defaultDrainTimeout = 8 * time.Second
	podNamespaceFile    = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// Options mirror sluice.Options, which documents them.
type Options struct {
	Operator     string
	Namespace    string
	PolicyWait   time.Duration
	DrainTimeout time.Duration
	DebugPage    bool
	Logger       logr.Logger
}

func (o Options) complete() (Options, error) {
	o.Operator = cmp.Or(os.Getenv("SLUICE_OPERATOR"), o.Operator, defaultOperator())
	o.Namespace = cmp.Or(os.Getenv("SLUICE_NAMESPACE"), o.Namespace, podNamespace(), "default")
	o.PolicyWait = cmp.Or(o.PolicyWait, defaultPolicyWait)
	o.DrainTimeout = cmp.Or(o.DrainTimeout, defaultDrainTimeout)

	if len(o.Operator) > validation.DNS1123SubdomainMaxLength || o.Operator == "*" || !utf8.ValidString(o.Operator) {
		return o, fmt.Errorf("the operator name %q cannot be used: set SLUICE_OPERATOR or Options.Operator "+
			"to text of at most 253 bytes, such as my-operator", o.Operator)
	}
	if len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return o, fmt.Errorf("%q is not a namespace's name: set SLUICE_NAMESPACE or Options.Namespace "+
			"to the namespace for reports, such as my-operator-system", o.Namespace)
	}
	return o, nil
}

func defaultOperator() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if name := operatorOf(info); name != "" {
			return name
		}
	}
	return filepath.Base(os.Args[0])
}

var majorVersion = regexp.MustCompile(`/v[0-9]+$`)

// operatorOf returns the last element of the main module's path, less a major version.
func operatorOf(info *debug.BuildInfo) string {
	module := info.Main.Path
	if module == "" {
		// go build cmd/main.go, as in kubebuilder's Dockerfile, lists the main module among the others.
		for _, dependency := range info.Deps {
			if dependency.Version == "(devel)" {
				module = dependency.Path
				break
			}
		}
	}
	if module == "" {
		return ""
	}
	return path.Base(majorVersion.ReplaceAllString(module, ""))
}

func podNamespace() string {
	name, _ := os.ReadFile(podNamespaceFile)
	return strings.TrimSpace(string(name))
}
