package promises

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// invalidSetting is one that a policy could have been stored with under another schema.
const invalidSetting = "maxConcurrentReconciles: -1"

// step is one thing that happens to the operator. The world's lock is held while it does.
type step struct {
	at time.Duration
	// text is empty for the many changes of objects.
	text string
	do   func(*world)
}

// scenario makes the steps of a seed: each kind of incident in a random order and with random
// details, among random policies and changes of objects.
type scenario struct {
	random *rand.Rand
	// unlimited is for a comparison with stock. Policies then match no controller, and nothing
	// restarts, because a first list reaches the handlers in no fixed order.
	unlimited bool
	steps     []step
	// now is the start of the present incident.
	now      time.Duration
	policies int
}

func stepsOf(seed uint64, unlimited bool) []step {
	s := &scenario{random: rand.New(rand.NewPCG(seed, 0)), unlimited: unlimited}
	s.add(0, "start", func(w *world) { w.start(0) })
	for _, load := range workloads {
		for number := range load.objects {
			s.add(time.Minute, "", func(w *world) {
				w.changeObject(objectID(load, number), func(o *object) {
					o.labelled = number%2 == 0
					editSpec(o)
				})
			})
		}
	}
	s.now = 2 * time.Minute

	incidents := []func() (length time.Duration){s.failingService, s.polls, s.apiTrouble}
	if !unlimited {
		incidents = append(incidents, s.freeze, s.freeze, s.freeze, s.apiTrouble, s.badPolicy, s.timeouts, s.raise, s.throttling,
			s.twoBudgets, s.twoSelections)
	}
	for _, i := range s.random.Perm(len(incidents)) {
		length := incidents[i]()
		for range s.random.IntN(4) {
			s.randomPolicy(min(length, 10*time.Minute))
		}
		s.now += length
	}
	s.changeObjects()
	s.add(20*time.Minute, "the long work ends", func(w *world) { w.longWork = 0 })
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return s.steps
}

func oneOf[T any](s *scenario, values ...T) T { return values[s.random.IntN(len(values))] }

// add puts a step within half a second after that time in the present incident.
func (s *scenario) add(at time.Duration, text string, do func(*world)) {
	s.steps = append(s.steps, step{s.now + between(s.random, at, at+500*time.Millisecond), text, do})
}

// policy stores a policy for a time, and returns a function that edits it.
func (s *scenario) policy(from, until time.Duration, target, settings string) (edit func(at time.Duration, settings string)) {
	s.policies++
	name := fmt.Sprint("policy-", s.policies)
	if s.unlimited {
		target += ", operator: another"
	}
	expires := s.random.IntN(4) == 0
	edit = func(at time.Duration, settings string) {
		spec := fmt.Sprintf("target: {%s}, %s", target, settings)
		var lifetime time.Duration
		if expires {
			lifetime = (until - at) * 9 / 10
		}
		s.add(at, "apply "+name+" "+spec, func(w *world) { w.putPolicy(name, spec, lifetime) })
	}
	edit(from, settings)
	s.add(until, "delete "+name, func(w *world) { w.deletePolicy(name) })
	return edit
}

func (s *scenario) apiFault(from, until time.Duration, fault apiFault) {
	s.add(from, "API fault: "+string(fault), func(w *world) { w.setFault(fault) })
	s.add(until, "the API server is well", func(w *world) { w.setFault(healthy) })
}

func (s *scenario) restart(at time.Duration) {
	listTime := oneOf(s, 0, 500*time.Millisecond, 3*time.Second)
	s.add(at, "kill", (*world).kill)
	s.add(at+10*time.Second, "start", func(w *world) { w.start(listTime) })
}

func (s *scenario) serviceDown(from, until time.Duration, load *workload) {
	s.add(from, "the service of "+load.name()+" is down", func(w *world) { w.serviceDown[load] = true })
	for number := range load.objects {
		s.add(from+time.Second, "", func(w *world) { w.changeObject(objectID(load, number), editSpec) })
	}
	s.add(until, "the service of "+load.name()+" is up", func(w *world) { w.serviceDown[load] = false })
}

// changeObjects edits, labels, deletes and creates objects throughout.
func (s *scenario) changeObjects() {
	end := s.now
	defer func() { s.now = end }()
	for _, load := range workloads {
		numbers := s.random.Perm(load.objects)
		created := load.objects
		for s.now = 2 * time.Minute; s.now < end; s.now += between(s.random, time.Second, 2*time.Minute) {
			i := s.random.IntN(len(numbers))
			id := objectID(load, numbers[i])
			switch s.random.IntN(8) {
			case 0:
				s.add(0, "", func(w *world) { w.changeObject(id, func(o *object) { o.labelled = !o.labelled }) })
			case 1:
				numbers[i] = created
				created++
				s.replace(id, objectID(load, numbers[i]))
			default:
				s.add(0, "", func(w *world) { w.changeObject(id, editSpec) })
			}
		}
	}
}

func (s *scenario) replace(old, next keyID) {
	labelled := oneOf(s, true, false)
	s.add(0, "", func(w *world) { w.changeObject(old, func(o *object) { o.deleted = true }) })
	s.add(0, "", func(w *world) {
		w.changeObject(next, func(o *object) {
			o.labelled = labelled
			editSpec(o)
		})
	})
}
