package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

const (
	playgroundBuckets = 100
	editInterval      = 250 * time.Millisecond
	// playgroundCapacity is how many reads the cloud serves at once. The tutorial has the user find it.
	playgroundCapacity = 12
)

const playgroundHelp = `In another terminal, run these, and then follow docs/tutorial.md:

  export KUBECONFIG=%s PATH=%s:"$PATH"
  kubectl sluice inspect deploy/backup-operator -n backups

The example's debug page is at http://%s/debug/sluice.
%d buckets are edited in turn, one every %v. Ctrl-C stops everything.`

// playground keeps the example busy until the context ends.
func (s *stage) playground(ctx context.Context) error {
	path, err := s.pluginPath(ctx)
	if err != nil {
		return err
	}
	s.cloud.SetWorkers(simcloud.Sync, playgroundCapacity)
	if err := s.createBuckets(ctx, playgroundBuckets); err != nil {
		return err
	}
	s.out.heading("The playground is ready")
	s.out.say(playgroundHelp, shellQuote(s.stack.Kubeconfig), shellQuote(path),
		s.example.MetricsAddress, playgroundBuckets, editInterval)
	defer s.meter(ctx, func(sample) {})()
	for edit := 0; ; edit++ {
		patch := fmt.Sprintf(`{"spec": {"quotaGiB": %d}}`, edit/playgroundBuckets+1)
		if err := errors.Join(s.patchBucket(ctx, bucketName(edit%playgroundBuckets), patch), sleep(ctx, editInterval)); err != nil {
			return err
		}
	}
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
