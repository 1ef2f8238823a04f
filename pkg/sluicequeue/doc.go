// Package sluicequeue lets ConcurrencyPolicies limit a controller that is built on client-go's
// workqueue, without controller-runtime.
//
// Call [Start] once in main, make each queue with [New], and start its workers with [Run]. Without
// Start, as in a controller's unit tests, the queue is client-go's own.
//
// The package imports nothing of controller-runtime, and sets none of client-go's metric hooks.
package sluicequeue
