package objectstore_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/internal/objectstore"
)

func TestEntriesCarryOverAndOnlyChangesThatMatterAreAnnounced(t *testing.T) {
	g, notified := NewWithT(t), 0
	highest := func(object *metav1.ObjectMeta, previous int64) (int64, bool) {
		return max(previous, object.Generation), object.Generation > previous
	}
	store := objectstore.New(highest, func() { notified++ })
	at := func(name string, generation int64) any { return &metav1.ObjectMeta{Name: name, Generation: generation} }
	g.Expect(store.Synced()).To(BeFalse())

	g.Expect(store.Replace([]any{at("a", 5), at("b", 1)}, "")).To(Succeed())
	g.Expect(store.Update(at("a", 4))).To(Succeed())
	g.Expect(notified).To(Equal(1))
	g.Expect(store.Add(at("c", 2))).To(Succeed())
	g.Expect(store.Delete(at("b", 1))).To(Succeed())
	g.Expect(store.All()).To(ConsistOf(int64(5), int64(2)))
	g.Expect(notified).To(Equal(3))

	g.Expect(store.Replace([]any{at("a", 1)}, "")).To(Succeed())
	g.Expect(store.All()).To(HaveLen(1))
	g.Expect(store.Get(cache.ObjectName{Name: "a"})).To(BeEquivalentTo(5))
	g.Expect(store.Synced()).To(BeTrue())
}
