package ops

import (
	"bytes"
	"context"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A TermsRequest is the input of [Session.Terms].
type TermsRequest struct {
	Peers   []string `json:"peerDids,omitempty" jsonschema:"For new terms: the other participants."`
	Amends  string   `json:"amends,omitempty" jsonschema:"The id of an agreement, to get its terms as an amendment with a new id."`
	Without []string `json:"without,omitempty" jsonschema:"With amends: participants that have left or will leave, and that the amendment goes on without."`
	// Out is the file to write, or "" for none.
	Out string `json:"-"`
}

// A TermsReport has terms for a person to edit.
type TermsReport struct {
	// Text is the file: YAML, with comments.
	Text string `json:"text"`
	// Path is where it was written, if anywhere.
	Path     string   `json:"path,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// Participants is set for a template, and Amendment otherwise.
	Participants []flyway.DID     `json:"-"`
	Amendment    *agreement.Terms `json:"-"`
}

// AllWarnings implements [Warner].
func (r *TermsReport) AllWarnings() []string { return r.Warnings }

// Terms returns a template for new terms, or an agreement's terms as an amendment. It signs nothing.
func (s *Session) Terms(ctx context.Context, req TermsRequest) (*TermsReport, error) {
	start := s.template
	if req.Amends != "" {
		start = s.termsToAmend
	}
	r, err := start(ctx, req)
	if err != nil || req.Out == "" {
		return r, err
	}
	// Nothing shows who wrote a file of terms, so only one with the very same bytes is safe to replace.
	data := []byte(r.Text)
	kind := FileKind{Name: "these same terms, unedited", Is: func(old []byte) bool { return bytes.Equal(old, data) }}
	if r.Path, err = s.w.WriteOutput(req.Out, kind, data); err != nil {
		return nil, err
	}
	return r, nil
}

func (s *Session) template(ctx context.Context, req TermsRequest) (*TermsReport, error) {
	if len(req.Without) > 0 {
		return nil, errWithoutAlone
	}
	participants := []flyway.DID{s.m.DID()}
	for _, arg := range req.Peers {
		peer, err := s.peer(ctx, arg)
		// A folder says whose it is, while a DID that is on no record was probably mistyped.
		if err == nil && peer.folder == "" {
			err = s.checkOnRecord(ctx, peer.did)
		}
		if err != nil {
			return nil, err
		}
		participants = appendOnce(participants, peer.did)
	}
	return &TermsReport{Text: string(agreement.Template(participants)), Participants: participants}, nil
}

const amendmentHeading = `# The terms of %s, as an amendment with a new id. Edit them, and leave "amends" as it is.
# Everyone who is asked to sign is shown each change. To propose them, run: flyway propose --agreement-file FILE

`

func (s *Session) termsToAmend(ctx context.Context, req TermsRequest) (*TermsReport, error) {
	without, err := s.leavers(ctx, req.Without)
	if err != nil {
		return nil, err
	}
	terms, err := s.m.Amendment(ctx, req.Amends, without...)
	if err != nil {
		return nil, err
	}
	earlier, err := s.m.Agreement(ctx, req.Amends)
	if err != nil {
		return nil, err
	}
	for _, arg := range req.Peers {
		peer, err := s.peer(ctx, arg)
		if err != nil {
			return nil, err
		}
		if terms.Require(peer.did) != nil {
			return nil, Usagef("%s is no participant of these terms; to add one, list its DID in the file", peer.did)
		}
	}
	r := &TermsReport{Text: fmt.Sprintf(amendmentHeading, earlier.ID) + terms.String(), Amendment: terms}
	ended := earlier.EffectiveState == inbox.AgreementClosed || earlier.EffectiveState == inbox.AgreementSuperseded
	goesOnAfterExit := ended && len(without) > 0
	if earlier.EffectiveState != inbox.AgreementAgreed && !goesOnAfterExit {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s is not in force, but %s", earlier.ID, earlier.EffectiveState))
		if exit := earlier.ClosedBy; exit != nil && exit.From != s.m.DID() && terms.AmongMany() {
			r.Warnings = append(r.Warnings, "to go on without the party that left, add --without "+exit.From.String())
		}
	}
	mentions, err := s.mentionsOfLeavers(ctx, terms)
	r.Warnings = append(r.Warnings, mentions...)
	return r, err
}
