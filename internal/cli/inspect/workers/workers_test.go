package workers_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/cli/inspect/podspec"
	"github.com/sluice/sluice/internal/cli/inspect/workers"
)

func TestAFlagIsTakenFromThePodOnlyIfItIsThisControllers(t *testing.T) {
	for _, c := range []struct {
		args, controller string
		present          int
		want             *workers.Setting
	}{
		{"--workers=4", "backup", 4, &workers.Setting{Flag: "--workers"}},
		{"-max-concurrent-reconciles 4", "backup", 4, &workers.Setting{Flag: "-max-concurrent-reconciles"}},
		{"--workers=2 --workers=4", "backup", 4, &workers.Setting{Flag: "--workers"}},
		{"--workers=4 --concurrent-backup-syncs=4", "Backups", 0, &workers.Setting{Flag: "--concurrent-backup-syncs"}},
		{"--backup-workers=4", "backup-controller", 4, &workers.Setting{Flag: "--backup-workers"}},
		{"--workers=4", "backup", 1, nil},
		{"--restore-workers=4", "backup", 4, nil},
		{"--workers=4 --threads=4", "backup", 4, nil},
		{"--concurrent=true", "backup", 0, nil},
		{"--concurrent=4 --concurrent-ssa=4", "kustomization", 4, &workers.Setting{Operator: "Flux's kustomize-controller", Flag: "--concurrent"}},
		{"--workers=4", "kustomization", 4, &workers.Setting{Flag: "--workers"}},
		{"", "deployment", 0, nil},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Args: strings.Fields(c.args)}}}}
		process := workers.Process{Controllers: []string{c.controller}, Flags: podspec.Flags(pod)}
		NewWithT(t).Expect(process.Find(c.controller, c.present)).To(Equal(c.want), "%+v", c)
	}
}

func TestAnOperatorIsKnownByAllItsControllers(t *testing.T) {
	g := NewWithT(t)
	clusterAPI := workers.Process{Controllers: []string{"cluster", "crdmigrator", "machinedeployment", "machinehealthcheck"}}
	g.Expect(clusterAPI.Find("cluster", 10).Flag).To(Equal("--cluster-concurrency"))
	g.Expect(clusterAPI.Find("crdmigrator", 1)).To(BeNil())
	postgres := workers.Process{Controllers: []string{"cluster", "pooler"}}
	g.Expect(postgres.Find("cluster", 10).Flag).To(Equal("--max-concurrent-reconciles"))
	argo := workers.Process{Controllers: []string{"app_reconciliation_queue"}}
	g.Expect(argo.Find("app_reconciliation_queue", 0).Sentence(50)).To(Equal(
		`In Argo CD's application controller, set --status-processors=50, or controller.status.processors: "50" in the ConfigMap argocd-cmd-params-cm.`))
}
