package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/kubelet"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

const (
	namespace    = "default"
	slowRead     = 600 * time.Millisecond
	slowWrite    = 2 * time.Second
	pollInterval = 100 * time.Millisecond
	patience     = 3 * time.Minute
)

// stage is everything that runs.
type stage struct {
	out     *screen
	stack   *stack.Stack
	cloud   *simcloud.Cloud
	example *stack.Process

	// stock is an operator that has no Sluice. The kubelet forwards the port of its metrics.
	stock        *stack.Process
	stockStarted time.Time
	kubelet      *kubelet.Kubelet

	mu     sync.Mutex
	wanted map[string]int64 // each bucket's latest generation
	// capacity is how many reads the cloud serves at once, or 0 for any number.
	capacity atomic.Int64
}

// startStage leaves nothing running if it fails. Otherwise the caller must call stop.
func startStage(ctx context.Context, out *screen) (*stage, error) {
	running, err := stack.Start(ctx)
	if err != nil {
		return nil, err
	}
	s := &stage{out: out, stack: running, cloud: simcloud.Start(), wanted: map[string]int64{}}
	s.cloud.SetLatency(simcloud.Sync, slowRead)
	s.cloud.SetLatency(simcloud.Async, slowWrite)
	if err = s.startStock(ctx); err == nil {
		_, err = running.StartOperator(ctx)
	}
	if err == nil {
		s.example, err = running.StartExample(ctx, stack.Example{
			Name: "the example", CloudURL: s.cloud.URL("buckets"), Args: []string{"--debug-page", "--poll-interval=1h"},
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	out.say("Only the kubelet and the cloud that the example calls are simulated.")
	return s, nil
}

func (s *stage) stop() error {
	defer s.cloud.Close()
	if s.kubelet != nil {
		defer s.kubelet.Close()
	}
	return s.stack.Stop()
}

// kubectl runs the real kubectl, and shows the command, a remark on its input, and its output.
func (s *stage) kubectl(ctx context.Context, input, remark string, args ...string) error {
	line := "$ kubectl " + strings.Join(args, " ")
	if remark != "" {
		line += "    # " + remark
	}
	s.out.say("%s", line)
	output, err := s.stack.Kubectl(ctx, input, args...)
	s.out.say("%s", strings.TrimSpace(output))
	return err
}

func bucketName(i int) string { return fmt.Sprintf("bucket-%03d", i) }

func bucket(name string) *storagev1.Bucket {
	return &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (s *stage) createBuckets(ctx context.Context, count int) error {
	_, first := s.behind()
	for i := range count {
		created := bucket(bucketName(first + i))
		if err := s.stack.Client.Create(ctx, created); err != nil {
			return err
		}
		s.want(created.Name, created.Generation)
	}
	return nil
}

// patchBucket lets be a bucket that the user has deleted.
func (s *stage) patchBucket(ctx context.Context, name, patch string) error {
	patched := bucket(name)
	err := s.stack.Client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, []byte(patch)))
	s.want(name, patched.Generation)
	return client.IgnoreNotFound(err)
}

func (s *stage) want(name string, generation int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted[name] = generation
}

// behind returns how many buckets the cloud does not have at their latest generation, of how many.
func (s *stage) behind() (behind, total int) {
	objects := s.cloud.Objects()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, generation := range s.wanted {
		if objects[namespace+"/"+name].Generation < generation {
			behind++
		}
	}
	return behind, len(s.wanted)
}

// waitFor returns once something is true, or with an error that names it.
func (s *stage) waitFor(ctx context.Context, what string, done func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		return fmt.Errorf("waiting for %s: %w; the example's log:\n%s", what, err, s.example.Log())
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
