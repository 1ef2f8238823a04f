package governed

import (
	"context"

	"github.com/sluice/sluice/internal/host/apilimit"
)

// ReserveAPICalls is apilimit.Reserve for the work that a context belongs to, if any.
func ReserveAPICalls(ctx context.Context) (context.Context, error) {
	var limiter *apilimit.Limiter
	if work, ok := WorkOf(ctx).(interface{ supportedAPILimiter() *apilimit.Limiter }); ok {
		limiter = work.supportedAPILimiter()
	}
	return apilimit.Reserve(ctx, limiter)
}

// supportedAPILimiter returns nil while apiRateLimit is unsupported.
func (r *run[K]) supportedAPILimiter() *apilimit.Limiter {
	if !r.controller.apiCallsLimited.Load() {
		return nil
	}
	return r.controller.apiLimiter
}
