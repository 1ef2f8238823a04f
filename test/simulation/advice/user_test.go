package advice_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
)

// lookEvery is how often the user runs advise.
const lookEvery = 45 * second

// user runs advise again and again, and pastes whatever it gives.
type user struct {
	// mostRounds is how many times they paste, or zero for no bound.
	mostRounds int

	rounds    int
	lastRound time.Duration
	// said is the advice at each look, and log is that with what was pasted.
	said, log []string
	// set has the last change of each setting.
	set []diagnosis.Change
}

func (u *user) act(r *run) {
	for at := lookEvery; at < r.scene.end(); at += lookEvery {
		r.until(at)
		report, err := r.api.report()
		r.Expect(err).NotTo(HaveOccurred())
		d := diagnosis.Of(diagnosis.EvidenceOf(report, &report.Controllers[0]))
		advice := d.Advise()
		if advice == nil {
			advice = &diagnosis.Advice{Diagnosis: "All is well."}
		}
		said := fmt.Sprintf("[%s] %s %s", d.LimitedBy(), advice.Diagnosis, advice.Fix)
		if advice.Effect != nil {
			said += " " + advice.Effect.Text
		}
		u.said = append(u.said, said)
		u.log = append(u.log, fmt.Sprintf("%6s %s %s", at, spell(advice.Changes), said))
		if len(advice.Changes) > 0 && (u.mostRounds == 0 || u.rounds < u.mostRounds) {
			u.rounds++
			u.lastRound = at
			u.paste(r, advice.Changes)
		}
	}
}

// paste does what set does: it lays the changes over its overrides. The specs in internal/cli run the commands themselves.
func (u *user) paste(r *run, changes []diagnosis.Change) {
	for _, change := range changes {
		u.set = slices.DeleteFunc(u.set, func(old diagnosis.Change) bool {
			return policy.SameSetting(old.Setting, change.Setting) && overrideOf(old) == overrideOf(change)
		})
		u.set = append(u.set, change)

		spec := v1alpha1.ConcurrencyPolicySpec{Priority: 1000}
		for _, c := range u.set {
			switch {
			case overrideOf(c) != overrideOf(change):
			case c.Value == "":
				spec.Unset = append(spec.Unset, c.Setting)
			default:
				i := slices.IndexFunc(policy.Settings, func(s policy.Setting) bool { return s.Name == c.Setting })
				r.Expect(policy.Settings[i].Parse(&spec.Limits, c.Value)).To(Succeed())
			}
		}
		if change.Budget != nil {
			sums := spec.Limits
			spec.Limits = v1alpha1.Limits{}
			spec.Budget = &v1alpha1.Budget{
				Scope: change.Budget.Scope, MaxConcurrentReconciles: sums.MaxConcurrentReconciles, MaxInFlightAsync: sums.MaxInFlightAsync, RateLimit: sums.RateLimit,
			}
		}
		r.api.store(overrideOf(change), spec)
	}
}

func overrideOf(change diagnosis.Change) string {
	if change.Budget == nil {
		return "override"
	}
	return "override-" + strings.ToLower(string(change.Budget.Scope))
}

func spell(changes []diagnosis.Change) string {
	var words []string
	for _, change := range changes {
		word := fmt.Sprintf("%s=%s", change.Setting, change.Value)
		if change.Budget != nil {
			word = fmt.Sprintf("%s:%s", change.Budget.Scope, word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
