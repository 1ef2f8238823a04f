package certificates

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

const (
	day      = 24 * time.Hour
	testName = "sluice-webhook.default.svc"
)

// step advances the keyring as a replica would, by way of the Secret's data.
func step(g Gomega, data *map[string][]byte, nextIsTrusted bool) keyring {
	keys := readKeyring(*data, testName)
	g.Expect(keys.advance(testName, 90*day, nextIsTrusted)).To(Succeed())
	var err error
	*data, err = keys.data()
	g.Expect(err).NotTo(HaveOccurred())
	return keys
}

func TestACertificateIsReplacedInSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var data map[string][]byte
		first := step(g, &data, false).serving

		time.Sleep(60 * day)
		g.Expect(step(g, &data, false).next).To(BeNil())

		time.Sleep(time.Second)
		announced := step(g, &data, false)
		g.Expect(announced.authorities).To(HaveLen(2))
		g.Expect(step(g, &data, false).serving.certPEM).To(Equal(first.certPEM), "the successor is not trusted yet")
		g.Expect(step(g, &data, true).serving.certPEM).To(Equal(announced.next.certPEM))

		time.Sleep(30*day - time.Second)
		g.Expect(step(g, &data, false).authorities).To(HaveLen(2), "a replica may still serve the first")
		time.Sleep(time.Second)
		g.Expect(step(g, &data, false).authorities).To(ConsistOf(announced.next.authority))

		const away = "the operator has been away for longer than a certificate lives"
		time.Sleep(365 * day)
		g.Expect(step(g, &data, false).serving.certificate.Leaf.NotAfter).To(BeTemporally("==", time.Now().Add(90*day)), away)
	})
}

func TestAnUnusableCertificateIsNotKept(t *testing.T) {
	g := NewWithT(t)
	foreign, err := newPair("sluice-webhook.elsewhere.svc", day)
	g.Expect(err).NotTo(HaveOccurred())
	own, err := newPair(testName, day)
	g.Expect(err).NotTo(HaveOccurred())
	serving := func(cert, key []byte) *pair {
		return readKeyring(map[string][]byte{corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key}, testName).serving
	}
	g.Expect(serving(own.certPEM, own.keyPEM)).NotTo(BeNil())
	g.Expect(serving(foreign.certPEM, foreign.keyPEM)).To(BeNil(), "made for another namespace")
	g.Expect(serving(own.certPEM, foreign.keyPEM)).To(BeNil(), "with another's key")
	g.Expect(serving([]byte("garbage"), own.keyPEM)).To(BeNil())
}

func TestAnAuthoritySettlesOnlyWhileItStaysPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var data map[string][]byte
		p := step(g, &data, false).serving
		var published trust

		published.observe(data[bundleKey])
		time.Sleep(59 * time.Second)
		published.observe(nil)
		time.Sleep(time.Hour)
		g.Expect(published.settled(p, time.Minute)).To(BeFalse())

		published.observe(data[bundleKey])
		time.Sleep(59 * time.Second)
		published.observe(data[bundleKey])
		g.Expect(published.settled(p, time.Minute)).To(BeFalse())
		time.Sleep(time.Second)
		g.Expect(published.settled(p, time.Minute)).To(BeTrue())
	})
}
