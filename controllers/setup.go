// Package controllers is the Sluice operator's work: it writes each policy's status, shares out
// cluster budgets and removes the reports of processes that have died. It enforces nothing; the
// library does that.
package controllers

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/internal/operator/inventory"
)

// Setup adds the controllers to the manager. They run only while it leads. A report is removed
// once it has been silent for reportExpiry.
func Setup(mgr manager.Manager, inv *inventory.Inventory, reportExpiry time.Duration) error {
	if err := setupStatus(mgr, inv); err != nil {
		return err
	}
	if err := mgr.Add(&shareWriter{client: mgr.GetClient(), inventory: inv}); err != nil {
		return err
	}
	return mgr.Add(&reportExpirer{client: mgr.GetClient(), reports: inv, expiry: reportExpiry})
}
