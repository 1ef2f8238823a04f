// Package certificates gives a webhook a serving certificate without anything else installed.
//
// Every replica runs a Keeper. They share one Secret, which they read from the API server and not
// from a volume, and resource versions settle their races. A certificate is replaced in steps, so
// that no call fails: the next authority joins the webhook's caBundle; once the API servers have
// had time to see it, the next certificate is served; the old authority stays until it expires.
package certificates

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	fieldManager = "sluice-certificates"
	retryPause   = 2 * time.Second
	syncTimeout  = 30 * time.Second
)

// Keeper makes, shares, serves and replaces the certificate. Set its fields, and add it to a manager.
type Keeper struct {
	Client kubernetes.Interface
	// Name is that of the Service, the Secret and the ValidatingWebhookConfiguration alike.
	Namespace, Name string
	// Validity is a certificate's life. It is replaced when a third is left.
	Validity time.Duration
	// Settle is how long a new authority is in the caBundle before its certificate is served.
	Settle time.Duration

	serving atomic.Pointer[tls.Certificate]
	// Only Start uses these.
	lastGood map[string][]byte
	trust    trust
}

// GetCertificate is for tls.Config.
func (k *Keeper) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := k.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (k *Keeper) NeedLeaderElection() bool { return false }

// Start keeps the certificate until the context ends.
func (k *Keeper) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("certificates"))
	changed := make(chan struct{}, 1)
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() {
		k.watch(ctx, k.Client.CoreV1().RESTClient(), "secrets", k.Namespace, &corev1.Secret{}, changed)
	})
	watches.Go(func() {
		k.watch(ctx, k.Client.AdmissionregistrationV1().RESTClient(), "validatingwebhookconfigurations", "",
			&admissionv1.ValidatingWebhookConfiguration{}, changed)
	})
	for {
		pause := k.Settle
		if err := k.sync(ctx); err != nil && ctx.Err() == nil {
			pause = min(pause, retryPause)
			if !apierrors.IsConflict(err) { // a conflict is another replica doing the same work
				log.FromContext(ctx).Error(err, "Could not keep the webhook's certificate")
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(pause):
		}
	}
}

func (k *Keeper) watch(ctx context.Context, client cache.Getter, resource, namespace string, kind runtime.Object, changed chan<- struct{}) {
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, namespace, fields.OneTermEqualSelector("metadata.name", k.Name)),
		ObjectType:    kind,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: signal, DeleteFunc: signal, UpdateFunc: func(_, item any) { signal(item) }},
	})
	informer.RunWithContext(ctx)
}

// sync reads the configuration before the Secret, and neither from a cache. So a replica that is
// behind meets a conflict, and never puts an older bundle back.
func (k *Keeper) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	configuration, readErr := k.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, k.Name, metav1.GetOptions{})
	var published []byte
	if readErr == nil && len(configuration.Webhooks) > 0 {
		published = configuration.Webhooks[0].ClientConfig.CABundle
	}
	k.trust.observe(published)

	// The certificate does not wait for the configuration, which an installer may create last.
	if err := k.syncSecret(ctx); err != nil {
		return fmt.Errorf("keeping Secret %s/%s: %w", k.Namespace, k.Name, err)
	}
	err := readErr
	if err == nil {
		err = k.publish(ctx, configuration, k.lastGood[bundleKey])
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("keeping the caBundle of ValidatingWebhookConfiguration %s: %w", k.Name, err)
	}
	return nil
}

func (k *Keeper) syncSecret(ctx context.Context) error {
	secrets := k.Client.CoreV1().Secrets(k.Namespace)
	secret, err := secrets.Get(ctx, k.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Unlike a create, an apply can be allowed for one name. It is empty, so it overwrites no other replica's.
		empty := applycorev1.Secret(k.Name, k.Namespace).WithLabels(map[string]string{"app.kubernetes.io/name": "sluice"})
		secret, err = secrets.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}

	dnsName := k.Name + "." + k.Namespace + ".svc"
	keys := readKeyring(secret.Data, dnsName)
	if keys.serving == nil && keys.next == nil {
		// Putting back what was deleted or damaged fails no call, as a new certificate would.
		keys = readKeyring(k.lastGood, dnsName)
	}
	if err := keys.advance(dnsName, k.Validity, k.trust.settled(keys.next, k.Settle)); err != nil {
		return err
	}
	data, err := keys.data()
	if err != nil {
		return err
	}
	if !maps.EqualFunc(data, secret.Data, bytes.Equal) {
		secret.Data = data
		if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Stored the webhook's certificate",
			"expires", keys.serving.certificate.Leaf.NotAfter, "successorAnnounced", keys.next != nil)
	}
	k.lastGood = data
	k.serving.Store(&keys.serving.certificate)
	return nil
}

func (k *Keeper) publish(ctx context.Context, configuration *admissionv1.ValidatingWebhookConfiguration, bundle []byte) error {
	stale := false
	for i := range configuration.Webhooks {
		published := &configuration.Webhooks[i].ClientConfig.CABundle
		stale = stale || !bytes.Equal(*published, bundle)
		*published = bundle
	}
	if !stale {
		return nil
	}
	_, err := k.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Update(ctx, configuration, metav1.UpdateOptions{FieldManager: fieldManager})
	if err == nil {
		log.FromContext(ctx).Info("Wrote the webhook's caBundle")
	}
	return err
}
