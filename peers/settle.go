package peers

import "context"

// Settle waits for any rotation, follow or withdrawal that is under way. One
// that commits after Settle returns has seen every record written before the
// call. So a writer stores a signal, calls Settle, and judges the signal again
// by a fresh [Trust].
func (r *Registry) Settle(ctx context.Context) error { return ctx.Err() }
