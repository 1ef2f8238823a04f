package agent

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter/waits"
)

func TestTheSchedulersReasonsHaveTheNamesOfTheAPI(t *testing.T) {
	var reported []v1alpha1.WaitReason
	for reason := waits.None + 1; reason < waits.Reasons; reason++ {
		reported = append(reported, reportedReason(reason))
	}
	NewWithT(t).Expect(reported).To(Equal([]v1alpha1.WaitReason{
		v1alpha1.WaitStartup, v1alpha1.WaitShutdown, v1alpha1.WaitPaused, v1alpha1.WaitConcurrency, v1alpha1.WaitAdaptive,
		v1alpha1.WaitRateLimit, v1alpha1.WaitRetryRate, v1alpha1.WaitBudget, v1alpha1.WaitThrottled, v1alpha1.WaitAsyncSlot,
		v1alpha1.WaitBackoff, v1alpha1.WaitBusy, v1alpha1.WaitSpecChange, v1alpha1.WaitDebounce, v1alpha1.WaitMinInterval,
		v1alpha1.WaitScheduled, v1alpha1.WaitOwnReconcile,
	}))
}
