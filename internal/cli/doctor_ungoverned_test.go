package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

var _ = It("doctor warns of a controller that cannot be governed, once for all replicas, with the fix", func(ctx context.Context) {
	leader, standby := process("aws-0", "aws", buckets()), process("aws-1", "aws", buckets())
	leader.Spec.Ungoverned = []v1alpha1.UngovernedController{{Name: "mirror", Message: "remove NewQueue"}}
	standby.Spec.Ungoverned = leader.Spec.Ungoverned
	report(ctx, leader, standby)
	out := succeeds(ctx, "doctor").out
	Expect(out).To(MatchRegexp(`warning +aws/mirror cannot be governed, and ignores policies\n.*: remove NewQueue\n`))
	Expect(strings.Count(out, "mirror")).To(Equal(1))
})
