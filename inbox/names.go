package inbox

import (
	"context"

	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// checkNewNames refuses a valid signal that would bring a file which git cannot check out
// everywhere: its own, or that of the agreement which it proposes.
//
// This is no step of the gate, because a signal that is on file stays valid whatever its names.
func (b *Box) checkNewNames(ctx context.Context, s *gate.Signal) error {
	refuseUnlessOnFile := func(what string, fault error, paths ...string) error {
		if fault == nil {
			return nil
		}
		for _, path := range paths {
			if onFile, err := records.Exists(ctx, b.records().Store(), path); onFile || err != nil {
				return err
			}
		}
		return &Refusal{
			Code: ErrInvalidBody, Detail: what + " " + fault.Error(), Standing: s.Standing, Claimed: s.Env,
		}
	}
	if err := refuseUnlessOnFile("its id", record.CheckNewName(s.ID), s.Path()); err != nil {
		return err
	}
	terms := s.Terms()
	// A conclusion is of terms that we have signed, so they bind us whether or not we take it.
	if terms == nil || s.Env.Concludes() {
		return nil
	}
	id := terms.ID()
	return refuseUnlessOnFile("the agreement's id", record.CheckNewName(id), s.Path(), layout.Agreement(id))
}
