package workers

// operator is a well-known one. It is known by the names of its controllers, since those are in the
// metrics from every source, and stay the same in a mirrored image.
type operator struct {
	name string
	// knownBy are controllers that it always runs.
	knownBy []string
	// settings has the controllers whose workers can be set.
	settings map[string]Setting
}

// everyController stands for all controllers of an operator that gives them one setting.
const everyController = "*"

// operators are each as in the source of its main branch in mid-2026. kube-controller-manager is as in v1.34.
var operators = []operator{
	{"Flux's kustomize-controller", []string{"kustomization"}, map[string]Setting{
		"kustomization": {Flag: "--concurrent"},
	}},
	{"Flux's helm-controller", []string{"helmrelease"}, map[string]Setting{
		"helmrelease": {Flag: "--concurrent"},
	}},
	{"Flux's source-controller", []string{"gitrepository", "helmchart"}, map[string]Setting{
		everyController: {Flag: "--concurrent"},
	}},
	{"Argo CD's application controller", []string{"app_reconciliation_queue"}, map[string]Setting{
		"app_reconciliation_queue":       {Flag: "--status-processors", ConfigMap: "argocd-cmd-params-cm", ConfigKey: "controller.status.processors"},
		"app_operation_processing_queue": {Flag: "--operation-processors", ConfigMap: "argocd-cmd-params-cm", ConfigKey: "controller.operation.processors"},
	}},
	{"Argo CD's ApplicationSet controller", []string{"applicationset"}, map[string]Setting{
		"applicationset": {Flag: "--concurrent-reconciliations"},
	}},
	{"Argo Rollouts", []string{"Rollouts", "AnalysisRuns"}, map[string]Setting{
		"Rollouts":     {Flag: "--rollout-threads"},
		"Experiments":  {Flag: "--experiment-threads"},
		"AnalysisRuns": {Flag: "--analysis-threads"},
		"Services":     {Flag: "--service-threads"},
		"Ingresses":    {Flag: "--ingress-threads"},
	}},
	{"External Secrets", []string{"externalsecret"}, map[string]Setting{
		everyController: {Flag: "--concurrent", HelmValue: "concurrent"},
	}},
	{"the AWS Load Balancer Controller", []string{"targetGroupBinding"}, map[string]Setting{
		"ingress":            {Flag: "--ingress-max-concurrent-reconciles", HelmValue: "ingressMaxConcurrentReconciles"},
		"service":            {Flag: "--service-max-concurrent-reconciles", HelmValue: "serviceMaxConcurrentReconciles"},
		"targetGroupBinding": {Flag: "--targetgroupbinding-max-concurrent-reconciles", HelmValue: "targetgroupbindingMaxConcurrentReconciles"},
	}},
	{"Cluster API", []string{"machinedeployment", "machinehealthcheck", "cluster"}, map[string]Setting{
		"cluster":            {Flag: "--cluster-concurrency"},
		"clusterclass":       {Flag: "--clusterclass-concurrency"},
		"machine":            {Flag: "--machine-concurrency"},
		"machinedeployment":  {Flag: "--machinedeployment-concurrency"},
		"machinehealthcheck": {Flag: "--machinehealthcheck-concurrency"},
		"machinepool":        {Flag: "--machinepool-concurrency"},
		"machineset":         {Flag: "--machineset-concurrency"},
		"topology/cluster":   {Flag: "--clustertopology-concurrency"},
	}},
	{"KEDA", []string{"scaledobject"}, map[string]Setting{
		"scaledobject": {Env: "KEDA_SCALEDOBJECT_CTRL_MAX_RECONCILES"},
		"scaledjob":    {Env: "KEDA_SCALEDJOB_CTRL_MAX_RECONCILES"},
	}},
	{"CloudNativePG", []string{"cluster", "pooler"}, map[string]Setting{
		"cluster": {Flag: "--max-concurrent-reconciles"},
		"pooler":  {Flag: "--max-concurrent-reconciles"},
	}},
	{"Elastic Cloud on Kubernetes", []string{"elasticsearch-controller", "kibana-controller"}, map[string]Setting{
		everyController: {Flag: "--max-concurrent-reconciles", HelmValue: "config.maxConcurrentReconciles"},
	}},
	{"Kubeflow's Spark operator", []string{"sparkapplication"}, map[string]Setting{
		"sparkapplication":          {Flag: "--controller-threads", HelmValue: "controller.workers"},
		"scheduledsparkapplication": {Flag: "--controller-threads", HelmValue: "controller.workers"},
	}},
	{"kube-controller-manager", []string{"deployment", "replicaset", "daemonset"}, map[string]Setting{
		"cronjob":                             {Flag: "--concurrent-cron-job-syncs"},
		"daemonset":                           {Flag: "--concurrent-daemonset-syncs"},
		"deployment":                          {Flag: "--concurrent-deployment-syncs"},
		"endpoint":                            {Flag: "--concurrent-endpoint-syncs"},
		"endpoint_slice":                      {Flag: "--concurrent-service-endpoint-syncs"},
		"garbage_collector_attempt_to_delete": {Flag: "--concurrent-gc-syncs"},
		"horizontalpodautoscaler":             {Flag: "--concurrent-horizontal-pod-autoscaler-syncs"},
		"job":                                 {Flag: "--concurrent-job-syncs"},
		"namespace":                           {Flag: "--concurrent-namespace-syncs"},
		"replicaset":                          {Flag: "--concurrent-replicaset-syncs"},
		"statefulset":                         {Flag: "--concurrent-statefulset-syncs"},
	}},
}
