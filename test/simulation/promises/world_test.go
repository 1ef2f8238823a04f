package promises

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// checkInterval shares no factor with the periods in the policies or in Sluice.
	checkInterval = 17*time.Second + 3*time.Nanosecond
	// settleTime is how long all work may take once every policy and fault is gone.
	settleTime = 3 * time.Hour
)

var namespaces = []string{"shop", "bank", "mail"}

// world is the cluster and the services. It outlives the operator's processes.
type world struct {
	seed  uint64
	host  *host
	began time.Time

	// mu guards all that follows, and the oracle of each process.
	mu sync.Mutex
	// process is nil while the operator is down.
	process     *process
	policies    *collection
	objectLists map[string]*collection
	objects     map[keyID]*object
	fault       apiFault
	faultSince  time.Time
	serviceDown map[*workload]bool
	longWork    time.Duration

	// starts has the times of each key's reconciles, and succeededAt the start of its last good one.
	starts      map[keyID][]time.Duration
	succeededAt map[keyID]time.Time
	// history has the steps so far, and broken the first failure of each check.
	history []string
	broken  map[check]string
	// reached has the situations that have come about.
	reached map[situation]bool
}

// keyID names an object, or a key.
type keyID struct {
	workload *workload
	types.NamespacedName
}

func (id keyID) String() string { return id.workload.name() + " " + id.NamespacedName.String() }

// key returns the key that the object's events map to.
func (id keyID) key() keyID {
	if id.workload.oneKey {
		return keyID{id.workload, types.NamespacedName{Name: "all"}}
	}
	return id
}

func objectID(w *workload, number int) keyID {
	return keyID{w, types.NamespacedName{Namespace: namespaces[number%len(namespaces)], Name: fmt.Sprint("object-", number)}}
}

// object is kept after its deletion, for its last labels.
type object struct {
	generation int
	editedAt   time.Time
	// labelled is true if it has the label tier=batch.
	labelled, notReady, deleted bool
}

// policy is one version of a stored policy.
type policy struct {
	v1alpha1.ConcurrencyPolicy

	text    string
	invalid bool
}

func newWorld(seed uint64, h *host) *world {
	w := &world{
		seed: seed, host: h, began: time.Now(), faultSince: time.Now(), longWork: 10 * time.Minute,
		policies:    newCollection(v1alpha1.GroupVersion.String(), "ConcurrencyPolicy"),
		objectLists: map[string]*collection{}, objects: map[keyID]*object{}, serviceDown: map[*workload]bool{},
		starts: map[keyID][]time.Duration{}, succeededAt: map[keyID]time.Time{},
		broken: map[check]string{}, reached: map[situation]bool{},
	}
	for _, load := range workloads {
		w.objectLists[load.name()] = newCollection(load.kind.GroupVersion().String(), load.kind.Kind)
	}
	return w
}

// play takes the steps, and then waits for the work that is left.
func (w *world) play(steps []step) {
	nextCheck := w.began.Add(checkInterval)
	checkUntil := func(end time.Time) {
		for ; nextCheck.Before(end); nextCheck = nextCheck.Add(checkInterval) {
			time.Sleep(time.Until(nextCheck))
			synctest.Wait()
			w.check()
		}
		time.Sleep(max(time.Until(end), time.Microsecond))
	}
	for _, s := range steps {
		checkUntil(w.began.Add(s.at))
		w.take(s)
	}
	for end := time.Now().Add(settleTime); w.unreconciled() != nil && time.Now().Before(end); {
		checkUntil(time.Now().Add(10 * time.Minute))
	}
	if id := w.unreconciled(); id != nil {
		w.take(step{do: func(w *world) {
			w.fail(lost, "%s was edited at %s, and has not succeeded since. It started at %v", id, w.objects[*id].editedAt.Sub(w.began), w.starts[id.key()])
		}})
	}
	w.take(step{do: (*world).kill})
	// For the goroutines of the last process.
	time.Sleep(time.Hour)
}

func (w *world) take(s step) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.text != "" {
		w.history = append(w.history, w.clock()+" "+s.text)
	}
	if w.process != nil {
		w.process.activeAt = time.Now()
	}
	s.do(w)
}

func (w *world) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.process != nil {
		w.process.checkAtRest()
	}
}

func (w *world) unreconciled() *keyID {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, o := range w.objects {
		if !o.deleted && w.succeededAt[id.key()].Before(o.editedAt) {
			return &id
		}
	}
	return nil
}

func (w *world) currentFault() apiFault {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault
}

// The methods below need the lock.

func (w *world) clock() string { return time.Since(w.began).Round(time.Millisecond).String() }

// fail keeps the first failure of each check, with what led to it.
func (w *world) fail(c check, format string, args ...any) {
	if w.broken[c] != "" {
		return
	}
	lines := []string{fmt.Sprintf("%s: at %s, %s", c, w.clock(), fmt.Sprintf(format, args...))}
	for _, name := range slices.Sorted(maps.Keys(w.policies.items)) {
		lines = append(lines, "  stored: "+name+" "+w.policies.items[name].policy.text)
	}
	for _, line := range w.history[max(len(w.history)-6, 0):] {
		lines = append(lines, "  before: "+line)
	}
	w.broken[c] = strings.Join(lines, "\n")
}

func (w *world) setFault(fault apiFault) {
	w.fault = fault
	w.faultSince = time.Now()
	if fault == crdMissing {
		for _, name := range slices.Sorted(maps.Keys(w.policies.items)) {
			w.deletePolicy(name)
		}
	}
	w.policies.wake()
}

// changeObject creates the object if need be.
func (w *world) changeObject(id keyID, edit func(*object)) {
	if w.objects[id] == nil {
		w.objects[id] = &object{}
	}
	o, list := w.objects[id], w.objectLists[id.workload.name()]
	if o.deleted {
		return
	}
	edit(o)
	tier, ready := "web", "True"
	if o.labelled {
		tier = "batch"
	}
	if o.notReady {
		ready = "False"
	}
	content := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"namespace":%q,"name":%q,"uid":%q,"resourceVersion":%q,`+
		`"generation":%d,"labels":{"tier":%q}},"status":{"conditions":[{"type":"Ready","status":%q}]}}`,
		list.apiVersion, list.kind, id.Namespace, id.Name, id, list.nextVersion(), o.generation, tier, ready)
	list.write(id.Name, change{Object: content}, o.deleted)
}

func editSpec(o *object) {
	o.generation++
	o.editedAt = time.Now()
}

// putPolicy creates a policy or replaces its spec. With a lifetime, the policy expires.
func (w *world) putPolicy(name, spec string, lifetime time.Duration) {
	if w.fault == crdMissing {
		return
	}
	p := &policy{text: spec, invalid: strings.Contains(spec, invalidSetting)}
	p.TypeMeta = metav1.TypeMeta{APIVersion: w.policies.apiVersion, Kind: w.policies.kind}
	p.ObjectMeta = metav1.ObjectMeta{Name: name, UID: types.UID(w.clock()), CreationTimestamp: metav1.Now().Rfc3339Copy()}
	if old := w.policies.items[name].policy; old != nil {
		p.ObjectMeta = old.ObjectMeta
	}
	p.Generation++
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		panic(err)
	}
	if lifetime > 0 {
		p.Spec.ExpiresAt = &metav1.Time{Time: time.Now().Add(lifetime).Truncate(time.Second)}
		p.text += ", expires at " + p.Spec.ExpiresAt.Sub(w.began).String()
	}
	w.writePolicy(*p, false)
}

func (w *world) deletePolicy(name string) {
	if p := w.policies.items[name].policy; p != nil {
		w.writePolicy(*p, true)
	}
}

func (w *world) writePolicy(p policy, deleted bool) {
	p.ResourceVersion = w.policies.nextVersion()
	w.policies.write(p.Name, change{Object: must(json.Marshal(&p.ConcurrencyPolicy)), policy: &p}, deleted)
}

// sleep returns false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
