package records

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file judges the records in the agreements folder.

// JudgeFiles judges agreement files, from any store, by the keys that we pinned.
func (v View) JudgeFiles(ctx context.Context, files iter.Seq2[store.Record, error]) ([]gate.FileVerdict, error) {
	var all []gate.FileVerdict
	for rec, err := range files {
		if err != nil {
			return nil, err
		}
		if !Considered(rec) {
			continue
		}
		verdict, err := v.JudgeFile(ctx, rec)
		if err != nil {
			return nil, err
		}
		all = append(all, verdict)
	}
	return all, nil
}

// JudgeFile judges one agreement file, which must also lie where its id says. The error
// is a failure to judge, never a verdict.
func (v View) JudgeFile(ctx context.Context, rec store.Record) (gate.FileVerdict, error) {
	if store.Unusable(rec.Err) {
		return invalidFile(rec, rec.Err), nil
	} else if rec.Err != nil {
		return gate.FileVerdict{}, rec.Err
	}
	file, err := v.Gate.Agreement(ctx, rec.Data)
	if errors.Is(err, agreement.ErrInvalid) {
		return invalidFile(rec, err), nil
	} else if err != nil {
		return gate.FileVerdict{}, err
	}
	if want := layout.Agreement(file.Terms.ID()); rec.Name != want {
		return invalidFile(rec, fmt.Errorf("it belongs at %s", want)), nil
	}
	return gate.FileVerdict{Path: rec.Name, File: file, Participants: file.Terms.Participants()}, nil
}

// invalidFile returns the verdict on a file that does not verify, with what can be read of its claims.
func invalidFile(rec store.Record, fault error) gate.FileVerdict {
	document, _ := codec.ParseYAML(rec.Data, limits.Record)
	claimed, _ := document.(jsonv.Object)
	verdict := gate.FileVerdict{Path: rec.Name, Fault: fault, ClaimedState: claimed.Text("state")}
	listed, _ := claimed.Value("participants").([]any)
	for _, item := range listed {
		text, _ := item.(string)
		if id, err := did.Parse(text); err == nil {
			verdict.Participants = append(verdict.Participants, id)
		}
	}
	return verdict
}
