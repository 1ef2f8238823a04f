// Package inspect is kubectl sluice inspect, which diagnoses any operator from the metrics that it serves.
//
// source gets readings, reading makes figures of them, and diagnosis judges those as it does for
// advise. workers then finds the flag that the fix needs.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/cli/inspect/source"
	"github.com/sluice/sluice/internal/cli/plugin"
)

const (
	defaultDuration = 30 * time.Second
	// A queue updates some of its series only twice a second.
	shortestDuration = time.Second
	longestDuration  = 24 * time.Hour
	// longestQuery is shorter, since Prometheus sends every scrape in the duration.
	longestQuery = time.Hour
)

// options are the command line.
type options struct {
	// One of these four says where the metrics are.
	workload   *source.Workload
	url        string
	prometheus string
	files      []string

	// duration is nil unless it was given.
	duration  *time.Duration
	at        *time.Time
	account   *types.NamespacedName
	tokenFile string
}

// Command returns kubectl sluice inspect.
func Command(a *plugin.App) *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "inspect (deploy/NAME | pod/NAME | --prometheus URL | --url URL | -f FILE [-f FILE])",
		Short: "Say why any operator is behind, from the metrics that it already serves",
		Long: "Read the metrics of a controller-runtime or client-go operator twice, and say what holds each controller back and how to fix it.\n" +
			"It needs nothing of Sluice in the cluster, and changes nothing.\n\n" +
			"--certificate-authority, --tls-server-name and --insecure-skip-tls-verify also serve --url and --prometheus, which need no kubeconfig.",
		Example: `  kubectl sluice inspect deploy/kustomize-controller -n flux-system
  kubectl sluice inspect --prometheus http://localhost:9090 --at 2h
  kubectl sluice inspect --url http://localhost:8080/metrics
  kubectl sluice inspect -f before.txt -f after.txt --duration 30s`,
		Args:              plugin.AtMost(1),
		ValidArgsFunction: completeWorkload(a),
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.complete(args); err != nil {
				return plugin.UsageError(command, err)
			}
			processes, err := o.read(command.Context(), a)
			if err != nil {
				return err
			}
			return printResult(a.Out, diagnoseAll(a, processes))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.url, "url", "", "Read this page of metrics")
	flags.StringVar(&o.prometheus, "prometheus", "", "Read every operator that the Prometheus at this URL scrapes")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Read a saved page, or - for stdin. Give two for rates, the older first")
	flags.Var(plugin.Optional(&o.duration, "DURATION", parseDuration), "duration", "The time between the two readings (default 30s)")
	flags.Var(plugin.Optional(&o.at, "TIME", func(text string) (time.Time, error) { return parseTime(text, a.Clock.Now()) }), "at",
		"With --prometheus, the time of the second reading, such as 2030-01-31T14:05:00Z, or 2h for two hours ago")
	flags.Var(plugin.Optional(&o.account, "NAMESPACE/NAME", parseAccount), "service-account",
		"Give a pod that protects its metrics a ten-minute token of this service account")
	flags.StringVar(&o.tokenFile, "token-file", "", "Send the bearer token in this file to --url or --prometheus")
	addCompletions(a, command)
	return command
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < shortestDuration || duration > longestDuration {
		return 0, errors.New("write a time from 1s to 24h, such as 30s or 5m")
	}
	return duration, nil
}

func parseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := model.ParseDuration(strings.TrimPrefix(text, "-")); err == nil {
		return now.Add(-time.Duration(ago)), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, errors.New("write a time with its zone, such as 2030-01-31T14:05:00Z or 2030-01-31T15:05:00+01:00, or how long ago, such as 2h")
	}
	return at, nil
}

func parseAccount(text string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if namespace == "" || name == "" {
		return types.NamespacedName{}, errors.New("write NAMESPACE/NAME")
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// complete takes the argument, and refuses flags that do not go together.
func (o *options) complete(args []string) error {
	if len(args) > 0 {
		workload, err := source.ParseWorkload(args[0])
		if err != nil {
			return err
		}
		if workload.Name == "" {
			return fmt.Errorf("%q lacks a name after the slash", args[0])
		}
		o.workload = &workload
	}
	sources := 0
	for _, given := range []bool{o.workload != nil, o.url != "", o.prometheus != "", len(o.files) > 0} {
		if given {
			sources++
		}
	}
	switch {
	case sources != 1:
		return errors.New("give one of deploy/NAME, pod/NAME, --prometheus URL, --url URL and -f FILE")
	case len(o.files) > 2:
		return errors.New("-f takes one page or two")
	case o.at != nil && o.prometheus == "":
		return errors.New("--at needs --prometheus, since only that knows the past")
	case o.prometheus != "" && ptr.Deref(o.duration, 0) > longestQuery:
		return errors.New("--prometheus takes a --duration of 1h at most; to look further back, give --at")
	case o.account != nil && o.workload == nil:
		return errors.New("--service-account serves deploy/NAME and pod/NAME; for --url and --prometheus, give --token-file")
	case o.tokenFile != "" && o.url == "" && o.prometheus == "":
		return errors.New("--token-file serves --url and --prometheus; for a pod, give --service-account")
	}
	return nil
}

func (o *options) read(ctx context.Context, a *plugin.App) ([]source.Process, error) {
	duration := ptr.Deref(o.duration, defaultDuration)
	switch {
	case o.workload != nil:
		return o.readPods(ctx, a, duration)
	case o.prometheus != "":
		query := source.Query{Namespace: *a.Config.Namespace, At: ptr.Deref(o.at, time.Time{}), Duration: duration}
		return source.Prometheus(ctx, o.server(a, o.prometheus), query, progress{a.Out})
	case o.url != "":
		process, err := source.URL(ctx, o.server(a, o.url), duration, progress{a.Out})
		return []source.Process{process}, err
	}
	process, err := source.Files(o.files, a.Out.In, duration)
	if err == nil && len(o.files) == 2 && o.duration == nil {
		a.Out.Warn("a page does not say when it was saved, so the rates are right only if these are %s apart; if not, give --duration", defaultDuration)
	}
	return []source.Process{process}, err
}

func (o *options) server(a *plugin.App, url string) source.Server {
	tls := rest.TLSClientConfig{CAFile: *a.Config.CAFile, ServerName: *a.Config.TLSServerName, Insecure: *a.Config.Insecure}
	return source.Server{URL: url, TokenFile: o.tokenFile, TLS: tls}
}

func (o *options) readPods(ctx context.Context, a *plugin.App, duration time.Duration) ([]source.Process, error) {
	if a.AllNamespaces {
		return nil, fmt.Errorf("%s is in one namespace; give that with -n, in place of -A", o.workload)
	}
	config, namespace, err := kubeconfig(a)
	if err != nil {
		return nil, err
	}
	cluster, err := source.NewCluster(config, ptr.Deref(o.account, types.NamespacedName{}))
	if err != nil {
		return nil, err
	}
	o.workload.Namespace = namespace
	return cluster.Read(ctx, *o.workload, duration, progress{a.Out})
}

// kubeconfig returns the cluster and the namespace that kubectl would use.
func kubeconfig(a *plugin.App) (*rest.Config, string, error) {
	config, err := a.RESTConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := a.Config.ToRawKubeConfigLoader().Namespace()
	return config, namespace, err
}
