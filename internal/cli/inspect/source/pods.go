package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// podsAtOnce bounds the port-forwards that are open together.
const podsAtOnce = 8

// Cluster reads the metrics of pods, through port-forwards.
type Cluster struct {
	config *rest.Config
	client kubernetes.Interface
	// account is the service account whose token protected endpoints get. It may be empty.
	account types.NamespacedName
}

// NewCluster returns a Cluster that reaches the API server as the user.
func NewCluster(config *rest.Config, account types.NamespacedName) (*Cluster, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{config, client, account}, nil
}

// replica is one pod on its way to two readings.
type replica struct {
	Process

	endpoint *endpoint
	first    timed
	// err is why the pod is left out.
	err error
}

// Read reads each pod of a workload twice, a duration apart. It leaves out the standbys if a pod
// leads. Where there is no election, or the pods are shards, each of them counts.
func (c *Cluster) Read(ctx context.Context, workload Workload, duration time.Duration, observer Observer) ([]Process, error) {
	running, err := workload.runningPods(ctx, c.client)
	if err != nil {
		return nil, err
	}
	var replicas []*replica
	for _, pod := range running {
		replicas = append(replicas, &replica{Process: Process{Namespace: pod.Namespace, Operator: workload.Name, Name: pod.Name, Pod: &pod}})
	}
	forEachSound(replicas, func(r *replica) {
		r.endpoint, r.first, r.err = c.findMetrics(ctx, r.Pod)
	})
	if slices.ContainsFunc(replicas, func(r *replica) bool { return r.err == nil && !r.first.Standby() }) {
		replicas = slices.DeleteFunc(replicas, (*replica).isStandby)
	}
	if slices.ContainsFunc(replicas, func(r *replica) bool { return r.err == nil }) {
		if err := observer.Wait(ctx, duration); err != nil {
			return nil, err
		}
	}
	forEachSound(replicas, func(r *replica) {
		r.err = c.readAgain(ctx, r)
	})
	return outcome(replicas, observer)
}

func (r *replica) isStandby() bool {
	return errors.Is(r.err, errStandby) || (r.err == nil && r.first.Standby())
}

func (c *Cluster) readAgain(ctx context.Context, r *replica) error {
	second, err := c.read(ctx, r.endpoint)
	if err != nil {
		return secondReadingError(err)
	}
	return r.setReadings(r.first, second)
}

// forEachSound calls the function for the replicas that have no error yet, several at once.
func forEachSound(replicas []*replica, do func(*replica)) {
	var group errgroup.Group
	group.SetLimit(podsAtOnce)
	for _, r := range replicas {
		if r.err == nil {
			group.Go(func() error {
				do(r)
				return nil
			})
		}
	}
	_ = group.Wait() // Each replica keeps its own error.
}

// outcome fails only if no pod could be read.
func outcome(replicas []*replica, observer Observer) ([]Process, error) {
	var processes []Process
	var failures []error
	for _, r := range replicas {
		if r.err != nil {
			failures = append(failures, fmt.Errorf("pod/%s: %w", r.Name, r.err))
		} else {
			processes = append(processes, r.Process)
		}
	}
	if len(processes) == 0 {
		return nil, errors.Join(failures...)
	}
	for _, failure := range failures {
		observer.Warn("%v", failure)
	}
	return processes, nil
}
