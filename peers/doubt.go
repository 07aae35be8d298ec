package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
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
// The first are not recognized, and the second are. It also returns those whose entry
// lags behind our archive, since older software still goes by the entry.
func (t *Trust) Doubts(ctx context.Context) ([]Doubt, error) {
	var doubts []Doubt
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
		case err == nil && p.fromArchive:
			const text = "%s is listed with a key that we have left, as after a merge. Only its later key, %s, counts. Run: flyway mend"
			doubts = append(doubts, Doubt{id, fmt.Sprintf(text, id, p.Key)})
		}
	}
	return doubts, nil
}
