package provider_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// calls returns a function that lists the cloud's calls with a verb.
func (p *provider) calls(verb cloud.Verb) func() []cloud.Call {
	return func() []cloud.Call { return p.cloud.Calls(verb) }
}

// gate holds the cloud's calls until the test lets them through.
type gate struct {
	tickets chan struct{}
	opened  context.Context
	open    func()
}

// holdCalls puts a new, closed gate before every call.
func (p *provider) holdCalls() *gate {
	g := &gate{tickets: make(chan struct{})}
	g.opened, g.open = context.WithCancel(context.Background())
	DeferCleanup(g.open)
	p.cloud.Behave(func(_ context.Context, verb cloud.Verb, _ string) error {
		if verb != cloud.Read {
			select {
			case <-g.tickets:
			case <-g.opened.Done():
			}
		}
		return nil
	})
	return g
}

// pass lets through that many calls.
func (g *gate) pass(count int) {
	for range count {
		g.tickets <- struct{}{}
	}
}

// fail makes the cloud answer one verb for one resource with the function's result.
func (p *provider) fail(verb cloud.Verb, name string, result func() error) {
	p.cloud.Behave(func(_ context.Context, v cloud.Verb, n string) error {
		if v == verb && n == name {
			return result()
		}
		return nil
	})
}
