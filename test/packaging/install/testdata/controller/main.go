// Command controller is a user's program that is built on client-go alone. Its work never ends, so
// the lines that it prints count the keys that run at once.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/pkg/sluicequeue"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "")
	flag.Parse()
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	stop, err := sluicequeue.Start(ctx, config, sluicequeue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	queue := sluicequeue.New(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName](),
		workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "secrets"},
		sluicequeue.WithKind(corev1.SchemeGroupVersion.WithKind("Secret")))
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	_, err = factory.Core().V1().Secrets().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) { queue.Add(cache.MetaObjectToName(added.(*corev1.Secret))) },
	})
	if err != nil {
		log.Fatal(err)
	}
	factory.Start(ctx.Done())
	sluicequeue.Run(ctx, queue, 1, func(ctx context.Context) bool {
		key, _ := queue.Get()
		fmt.Println("started", key)
		<-ctx.Done()
		return false
	})
	<-ctx.Done()
}
