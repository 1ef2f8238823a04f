package certificates

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

// The Secret's keys, beside tls.crt and tls.key.
const (
	nextCertKey = "next.crt"
	nextKeyKey  = "next.key"
	bundleKey   = "ca.crt"
)

// backdating is how long before it is made client-go lets a certificate begin, against clock skew.
const backdating = time.Hour

// pair is a serving certificate, followed by an authority that signed nothing else, and its key.
type pair struct {
	certPEM, keyPEM []byte
	certificate     tls.Certificate
	authority       *x509.Certificate
}

func newPair(dnsName string, validity time.Duration) (*pair, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKeyWithOptions(
		cert.SelfSignedCertKeyOptions{Host: dnsName, MaxAge: backdating + validity})
	if err != nil {
		return nil, fmt.Errorf("generating a certificate: %w", err)
	}
	return parsePair(certPEM, keyPEM, dnsName)
}

func parsePair(certPEM, keyPEM []byte, dnsName string) (*pair, error) {
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(certificate.Certificate[len(certificate.Certificate)-1])
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	if _, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: dnsName, Roots: roots}); err != nil {
		return nil, err
	}
	return &pair{certPEM: certPEM, keyPEM: keyPEM, certificate: certificate, authority: authority}, nil
}

// keyring is the usable part of the Secret.
type keyring struct {
	// serving is what replicas present. next is set from when its authority is announced until it takes over.
	serving, next *pair
	// authorities are those of serving and next, and earlier ones until they expire: a replica may lag.
	authorities []*x509.Certificate
}

// readKeyring leaves out whatever is malformed, expired or made for another name.
func readKeyring(data map[string][]byte, dnsName string) keyring {
	var k keyring
	k.serving, _ = parsePair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], dnsName)
	k.next, _ = parsePair(data[nextCertKey], data[nextKeyKey], dnsName)
	authorities, _ := cert.ParseCertsPEM(data[bundleKey])
	k.authorities = slices.DeleteFunc(authorities, func(authority *x509.Certificate) bool { return time.Now().After(authority.NotAfter) })
	return k
}

// advance takes the next step of the certificate's life, if one is due.
func (k *keyring) advance(dnsName string, validity time.Duration, nextIsTrusted bool) (err error) {
	switch {
	case k.next != nil && (nextIsTrusted || k.serving == nil):
		k.serving = k.next
		k.next = nil
	case k.serving == nil:
		k.serving, err = newPair(dnsName, validity)
	case k.next == nil && time.Until(k.serving.certificate.Leaf.NotAfter) < validity/3:
		k.next, err = newPair(dnsName, validity)
	}
	for _, p := range []*pair{k.serving, k.next} {
		if p != nil && !slices.ContainsFunc(k.authorities, p.authority.Equal) {
			k.authorities = append(k.authorities, p.authority)
		}
	}
	return err
}

// data is the Secret's content for a keyring that has been advanced.
func (k *keyring) data() (map[string][]byte, error) {
	bundle, err := cert.EncodeCertificates(k.authorities...)
	data := map[string][]byte{corev1.TLSCertKey: k.serving.certPEM, corev1.TLSPrivateKeyKey: k.serving.keyPEM, bundleKey: bundle}
	if k.next != nil {
		data[nextCertKey] = k.next.certPEM
		data[nextKeyKey] = k.next.keyPEM
	}
	return data, err
}

// trust is since when the API server has been given a bundle without a break.
type trust struct {
	bundle []byte
	since  time.Time
}

func (t *trust) observe(bundle []byte) {
	if !bytes.Equal(t.bundle, bundle) {
		t.bundle = bundle
		t.since = time.Now()
	}
}

// settled reports whether every API server has had time to learn of the pair's authority.
func (t *trust) settled(p *pair, wait time.Duration) bool {
	authorities, _ := cert.ParseCertsPEM(t.bundle)
	return p != nil && slices.ContainsFunc(authorities, p.authority.Equal) && time.Since(t.since) >= wait
}
