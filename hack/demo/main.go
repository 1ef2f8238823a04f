// Command demo runs Sluice on a local control plane, with the example operator and a simulated
// cloud, and shows the work following the limits. It is behind make demo, playground and picture.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	playground := flag.Bool("playground", false, "Keep running under a steady load, and leave kubectl to the user.")
	picture := flag.String("picture", "", "Draw the run into this SVG file.")
	flag.Parse()
	log.SetLogger(logr.Discard())

	// etcd and kube-apiserver have process groups of their own, so no signal may end this program
	// before it has stopped them: not a second Ctrl-C, and not a closed pipe.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(ctx)
	out := newScreen(os.Stdout, cancel)

	err := run(ctx, out, *playground, *picture)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out *screen, playground bool, picture string) (err error) {
	out.heading("Starting etcd, kube-apiserver, the Sluice operator and two example operators")
	s, err := startStage(ctx, out)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, s.stop())
		out.heading("Everything has stopped")
	}()
	if playground {
		return s.playground(ctx)
	}
	resizing, tuning, err := s.tour(ctx)
	if err != nil || picture == "" {
		return err
	}
	return os.WriteFile(picture, draw(resizing, tuning), 0o644)
}
