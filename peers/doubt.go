package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Doubt is an entry in peers.yaml that a withdrawal or an archive calls into question.
type Doubt struct {
	Peer did.DID `json:"peer"`
	// Text says what is the matter, and what to do.
	Text string `json:"text"`
}

// Doubts returns the listed peers that we have withdrawn from, and those of which
// that cannot be told, because older software does not record what an entry undoes.
// The first are not recognized, and the second are. So are those whose entry a merge
// has taken back to a key that we had left.
func (t *Trust) Doubts(ctx context.Context) ([]Doubt, error) {
	var doubts []Doubt
	archived := map[string]bool{}
	for rec, err := range t.registry.ownRecords(ctx, layout.Recognitions) {
		if err != nil {
			return nil, err
		}
		entry, _ := rec.tree.Value("entry").(jsonv.Object)
		archived[entry.Text("did")] = true
	}
	for _, id := range t.roster.order {
		w, err := t.lastWithdrawal(ctx, id)
		if err != nil {
			return nil, err
		}
		p, err := t.recognized(ctx, id)
		choice := fmt.Sprintf("To trust it, recognize it again; if not, run: flyway unrecognize %s", id)
		switch {
		case errors.Is(err, ErrWithdrawn):
			doubts = append(doubts, Doubt{id, fmt.Sprintf("%s is listed, but our withdrawal from it stands. %s", id, choice)})
		case err != nil && !lapsed(err):
			return nil, err
		case err == nil && w != nil && !slices.Contains(p.undoes, w.signed.Digest) && !p.RecognizedAt.After(w.at):
			doubts = append(doubts, Doubt{id, fmt.Sprintf("%s is trusted, though we withdrew from it on %s; a merge may have brought it back. %s", id, record.FormatTime(w.at), choice)})
		case err == nil && archived[id.String()]:
			former, err := t.ended(ctx, id)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(former, p.leftIn) {
				doubts = append(doubts, Doubt{id, fmt.Sprintf("%s is trusted with the key %s, though we went on to another; a merge may have brought it back, and it may be stolen. Recognize it again", id, p.Key)})
			}
		}
	}
	return doubts, nil
}

// leftIn reports whether an archive ended this entry's key for another. The archives
// of older software do not say why they were made.
func (p pin) leftIn(f Former) bool {
	return f.archive.Listed && f.withdrawal == "" && f.Key.Equal(p.Key) && f.KeyChangedAt.Equal(p.KeyChangedAt)
}
