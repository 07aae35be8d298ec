package scenarios_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestVerifySignalGoesByTheGivenSenderRecipientAndKey(t *testing.T) {
	a, b, c, _ := four(t)
	tension := must(a.Tension(ctx, b.DID(), overrun, nil)).Signal
	file, id := tension.Envelope().InboxFile(), must(a.Identity(ctx))
	answer := must(b.Respond(ctx, b.next(t), acknowledge, nil)).Signal.Envelope().InboxFile()
	if got := must(flyway.VerifySignal(ctx, file, a.DID(), b.DID(), id)); got.Body() != overrun || got.Standing() != sign.Current {
		t.Errorf("got %+v", got.Body())
	}
	must(flyway.VerifySignal(ctx, file, a.DID(), b.DID(), id.Key()))
	must(flyway.VerifySignal(ctx, answer, b.DID(), a.DID(), must(b.Identity(ctx))))

	inOthersName := must(envelope.Seal(ctx, a.Signer, id.Key().ID,
		envelope.Draft{ID: "x", From: c.DID(), To: b.DID(), SentAt: a.Now(), Body: overrun}))
	if body, err := inOthersName.Open(id.Key()); !errors.Is(err, sign.ErrInvalid) || body != nil {
		t.Errorf("a signal in another's name opens as %v: %v", body, err)
	}
	for name, test := range map[string]struct {
		file     []byte
		from, to party
		want     inbox.Code
	}{
		"in another's name": {inOthersName.InboxFile(), a, b, inbox.ErrUnrecognizedSender},
		"to another":        {file, a, c, inbox.ErrWrongRecipient},
		"by another key":    {answer, b, a, inbox.ErrBadSignature},
		"edited":            {bytes.Replace(file, []byte("overrun"), []byte("are fine"), 1), a, b, inbox.ErrBadSignature},
		"not a signal":      {[]byte("["), a, b, inbox.ErrMalformed},
		"too large":         {make([]byte, envelope.MaxSize+1), a, b, inbox.ErrTooLarge},
	} {
		if got, err := flyway.VerifySignal(ctx, test.file, test.from.DID(), test.to.DID(), id.Key()); got != nil || !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
	for naming, err := range map[string]error{
		"identity is that of": errOf(flyway.VerifySignal(ctx, inOthersName.InboxFile(), c.DID(), b.DID(), id)),
		"is nil":              errOf(flyway.VerifySignal(ctx, file, a.DID(), b.DID(), (*peers.Identity)(nil))),
		"needs the DIDs":      errOf(flyway.VerifySignal(ctx, file, a.DID(), flyway.DID{}, id)),
		"bad-signature":       errOf(flyway.VerifySignal(ctx, file, a.DID(), b.DID(), sign.Key{})),
	} {
		if err == nil || !strings.Contains(err.Error(), naming) {
			t.Errorf("got %v, want %q", err, naming)
		}
	}
}

func TestAKeyWhoseIDNamesNoSenderOpensNothingButPassesTheGate(t *testing.T) {
	a, b, _, _ := four(t)
	key := sign.Key{ID: "#key-1", Public: a.Signer.Public()}
	env := must(envelope.Seal(ctx, a.Signer, key.ID, envelope.Draft{ID: "x", From: a.DID(), To: b.DID(), SentAt: a.Now(), Body: overrun}))
	if _, err := env.Open(key); !errors.Is(err, sign.ErrInvalid) {
		t.Errorf("got %v", err)
	}
	if got := must(flyway.VerifySignal(ctx, env.InboxFile(), a.DID(), b.DID(), key)); got.Body() != overrun {
		t.Errorf("got %v", got.Body())
	}
}

func TestVerifySignalFollowsAnIdentitysKeys(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.withKeys()
	honest, stolen := must(a.Tension(ctx, b.DID(), overrun, nil)).Signal, must(a.clone().Tension(ctx, b.DID(), overrun, nil)).Signal
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), Stolen: true}))
	id := must(peers.ReadIdentity(ctx, a.Store))
	if got := must(flyway.VerifySignal(ctx, honest.Envelope().InboxFile(), a.DID(), b.DID(), id)); got.Standing() != sign.Vouched {
		t.Errorf("its standing is %s", got.Standing())
	}
	wantError(t, errOf(flyway.VerifySignal(ctx, stolen.Envelope().InboxFile(), a.DID(), b.DID(), id)), inbox.ErrBadSignature)
}

func TestVerifySignalHoldsAnIdentityToItsRule(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	id := must(a.Identity(ctx))
	verify := func(e *envelope.Envelope) (*flyway.Signal, error) {
		return flyway.VerifySignal(ctx, e.InboxFile(), a.DID(), b.DID(), id)
	}
	byKeyAlone := func(d envelope.Draft) *envelope.Envelope {
		d.ID, d.From, d.To, d.SentAt = "x", a.DID(), b.DID(), a.Now()
		return must(envelope.Seal(ctx, a.nthKey(2), id.Key().ID, d))
	}
	sent := a.approves(drafted(a.Propose(ctx, b.DID(), directive, nil)), ann, bo).Sent
	wantNames(t, must(verify(sent.Signal.Envelope())).ApprovedBy(), "ann", "bo")
	wantError(t, errOf(verify(byKeyAlone(envelope.Draft{Body: directive}))), inbox.ErrUnapproved)

	must(b.Propose(ctx, a.DID(), directive, nil))
	wantNames(t, must(verify(a.acceptsWith(ann, cy).Signal.Envelope())).ApprovedBy(), "ann", "cy")
	must(b.Propose(ctx, a.DID(), charter("x", "Two.", a, b), nil))
	wantError(t, errOf(verify(byKeyAlone(acceptOf(a.next(t))))), inbox.ErrUnapproved)
	// Only the terms could show that these approvals are of them, so nobody is named.
	wantNames(t, must(verify(a.acceptsWith(ann, cy).Signal.Envelope())).ApprovedBy())
}

func TestVerifySignalWantsApprovalsOfWhatClaimsToConclude(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	id := must(a.Identity(ctx))
	body := must(b.clone().Propose(ctx, a.DID(), charter("pact", "Pay.", a, b), byHand())).Signal.Body()
	d := envelope.Draft{ID: "x", From: a.DID(), To: b.DID(), SentAt: a.Now(), Body: body}
	junk := []agreement.Signature{{Participant: a.DID(), SignedAt: "x", Signature: "x", KeyID: "x"}}
	for _, d := range []envelope.Draft{d.KeepingTerms(), d.Concluding(junk)} {
		byKeyAlone := must(envelope.Seal(ctx, a.nthKey(2), id.Key().ID, d))
		_, err := flyway.VerifySignal(ctx, byKeyAlone.InboxFile(), a.DID(), b.DID(), id)
		wantError(t, err, inbox.ErrUnapproved)
	}
}

func TestAnIdentityCannotNameItsKeyAfterAnother(t *testing.T) {
	a, _, c, _ := four(t)
	document, statement := must(a.Identity(ctx)).Files()
	own, foreign := []byte(a.DID().String()+"#key-1"), []byte(c.DID().String()+"#key-1")
	tree := objectOf(bytes.ReplaceAll(statement, own, foreign)).Without("signature")
	block := must(sign.Sign(ctx, a.Signer, string(foreign), sign.EntityStatement, jsonv.Marshal(tree)))
	document, statement = bytes.ReplaceAll(document, own, foreign), jsonv.Marshal(tree.With("signature", record.Block(block).Object()))
	published := store.NewMemory()
	testutil.Check(t, store.Put(ctx, published, layout.Document, document))
	testutil.Check(t, store.Put(ctx, published, layout.Statement, statement))
	for _, err := range []error{errOf(peers.ParseIdentity(document, statement)), errOf(peers.ReadIdentity(ctx, published))} {
		if !errors.Is(err, peers.ErrBadIdentity) || !strings.Contains(err.Error(), c.DID().String()) {
			t.Errorf("got %v", err)
		}
	}
}
