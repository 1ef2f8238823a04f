package apiclient

import (
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAClientHasATwinUnlessItTracksItsOwnWrites(t *testing.T) {
	g := NewWithT(t)
	config := &rest.Config{Host: "127.0.0.1"}
	stock, err := client.New(config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	cache := client.CacheOptions{Reader: stock, DisableFor: []client.Object{&corev1.Secret{}}, Unstructured: true}
	g.Expect(WithTwin(stock, config, client.Options{Cache: &cache}, nil)).To(BeAssignableToTypeOf(&router{}))

	// The oldest controller-runtime lacks the option.
	if option := reflect.ValueOf(&cache).Elem().FieldByName("EnableReadYourWritesConsistency"); option.IsValid() {
		option.Set(reflect.ValueOf(ptr.To(true)))
		g.Expect(WithTwin(stock, config, client.Options{Cache: &cache}, nil)).To(BeIdenticalTo(stock))
	}
}
