package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/testrig/kubelet"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// stockWarmUp is how long the stock operator takes to come round to its first polls.
const stockWarmUp = 10 * time.Second

// startStock runs an operator that has no Sluice, as the pod of a Deployment.
func (s *stage) startStock(ctx context.Context) (err error) {
	s.kubelet, err = kubelet.Start(ctx, s.stack.Client)
	if err != nil {
		return err
	}
	if err := s.stack.InstallStock(ctx); err != nil {
		return err
	}
	const workers = "--max-concurrent-reconciles=1"
	s.stock, err = s.stack.StartStock(ctx, "--controllers=backup=slow,restore=idle", workers)
	if err != nil {
		return err
	}
	s.stockStarted = time.Now()
	return s.kubelet.Deploy(ctx, client.ObjectKey{Namespace: stack.StockNamespace, Name: "backup-operator"},
		corev1.Container{Name: "manager", Image: "example.com/backup-operator", Args: []string{"--metrics-bind-address=:8080", workers}},
		kubelet.Ports{8080: s.stock.MetricsAddress})
}

// pluginPath returns a PATH that has kubectl and the plugin.
func (s *stage) pluginPath(ctx context.Context) (string, error) {
	plugin, err := s.stack.Build(ctx, "./cmd/kubectl-sluice")
	return s.stack.Env.BinaryAssetsDirectory + ":" + filepath.Dir(plugin), err
}

// inspect diagnoses the operator that has no Sluice, and then stops it.
func (s *stage) inspect(ctx context.Context) error {
	s.out.heading("This operator has no Sluice, and is behind. The plugin finds out why from its metrics")
	path, err := s.pluginPath(ctx)
	if err != nil {
		return err
	}
	if err := sleep(ctx, stockWarmUp-time.Since(s.stockStarted)); err != nil {
		return err
	}
	const line = "sluice inspect deploy/backup-operator -n backups --duration 10s"
	s.out.say("$ kubectl %s", line)
	command := s.stack.KubectlCommand(ctx, strings.Fields(line)...)
	command.Env = append(command.Env, "PATH="+path)
	output, err := command.CombinedOutput()
	s.out.say("%s", strings.TrimSpace(string(output)))
	if err != nil {
		return fmt.Errorf("kubectl %s: %w", line, err)
	}
	s.out.say("\nThat fix takes a restart. The example operator is built with Sluice, and needs none.")
	s.out.say("Each of its reconciles reads from the cloud (%v), and an async call makes a bucket (%v).", slowRead, slowWrite)
	s.out.say("The bars show what the cloud counts, beside the limits that the example reports.")
	return errors.Join(sleep(ctx, linger), s.stock.Stop())
}
