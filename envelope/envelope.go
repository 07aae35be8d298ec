// Package envelope builds, signs, encodes and parses signals. It does no I/O. Most
// programs need only the root package, which has the same body types.
//
// [Seal] validates and signs a signal. [Parse] reads one without trusting it: an
// Envelope's header, JSON and files are only what the signal claims. [Envelope.Open]
// returns a [Body] only under a key of the sender's that verifies. That is only one of the
// checks on a signal that arrives, so judge one with package inbox, or with flyway.VerifySignal.
package envelope

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// The ways in which a signal is wrong in itself.
var (
	ErrTooLarge    = errors.New("signal is over a limit")
	ErrMalformed   = errors.New("malformed signal")
	ErrInvalidBody = errors.New("invalid body")
)

// MaxSize is the most bytes that a signal's file may have.
const MaxSize = limits.Record

const (
	schema       = "flyway-signal-v0"
	doNotEdit    = "# Do not hand-edit; this file is a signed envelope.\n"
	inboxHeader  = "# flyway inbox signal — delivered by a peer murmuration. Schema: flyway-signal-v0.\n" + doNotEdit
	outboxHeader = "# flyway outbox signal — sent to a peer. Schema: flyway-signal-v0.\n" + doNotEdit
)

// Kind is what a signal is.
type Kind string

// The kinds of signal, whose bodies are [Tension], [Proposal], [Response], [Exit] and [Notice].
const (
	KindTension  Kind = "tension"
	KindProposal Kind = "proposal"
	KindRespond  Kind = "respond"
	KindExit     Kind = "exit"
	KindNotice   Kind = "notice"
)

func (k Kind) domain() sign.Domain {
	switch k {
	case KindTension:
		return sign.Tension
	case KindProposal:
		return sign.Proposal
	case KindRespond:
		return sign.Respond
	case KindNotice:
		return sign.Notice
	default:
		return sign.Exit
	}
}

// Refs ties a signal to earlier ones.
type Refs struct {
	TensionID  string `json:"tensionId,omitempty"`
	ProposalID string `json:"proposalId,omitempty"`
	InReplyTo  string `json:"inReplyTo,omitempty"`
	// SubjectDigest binds a response to its subject's content as well as its id.
	SubjectDigest string `json:"subjectDigest,omitempty"`
}

// Subject returns the kind and id of what a response with these refs answers.
// The id is empty if they name nothing.
func (r Refs) Subject() (Kind, string) {
	if r.ProposalID != "" {
		return KindProposal, r.ProposalID
	}
	return KindTension, r.TensionID
}

// A Header is everything in a signal but its body and signature.
type Header struct {
	ID       string
	From, To did.DID
	SentAt   time.Time
	Kind     Kind
	Refs     Refs
}

// An Envelope is a well-formed signal that may or may not be genuine. It never
// changes.
type Envelope struct {
	header Header
	block  sign.Block
	tree   jsonv.Object
	digest atomic.Pointer[string] // nil until it is first asked for
	wireRecord
}

type wireRecord = wire.Record

// Parse reads a signal's file. Its error wraps [ErrTooLarge] or [ErrMalformed].
func Parse(data []byte) (*Envelope, error) {
	document, err := codec.ParseYAML(data, limits.Record)
	if errors.Is(err, codec.ErrTooLarge) {
		return nil, fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	top := record.Read(document, nil)
	e := &Envelope{tree: top.Object(), header: readHeader(top), block: sign.Block(top.Key("signature").Block())}
	if err := top.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	e.wireRecord = wire.NewRecord(e.tree)
	return e, nil
}

// readHeader reads and checks the fields around the body. Mistakes are noted in top.
func readHeader(top *record.Field) Header {
	record.OneOf(top.Key("schema"), schema)
	h := Header{
		ID:     top.Key("id").ID(),
		From:   record.Parsed(top.Key("from"), did.Parse),
		To:     record.Parsed(top.Key("to"), did.Parse),
		SentAt: top.Key("sentAt").Time(),
		Kind:   record.OneOf(top.Key("kind"), KindTension, KindProposal, KindRespond, KindExit, KindNotice),
	}
	top.Key("body").Object()
	if refs := top.Key("refs"); refs.Present() {
		h.Refs = Refs{
			TensionID:     ifPresent(refs.Key("tensionId"), (*record.Field).ID),
			ProposalID:    ifPresent(refs.Key("proposalId"), (*record.Field).ID),
			InReplyTo:     ifPresent(refs.Key("inReplyTo"), (*record.Field).ID),
			SubjectDigest: ifPresent(refs.Key("subjectDigest"), (*record.Field).Text),
		}
	}
	return h
}

// ifPresent reads an optional field, and returns "" if it is absent.
func ifPresent(f *record.Field, read func(*record.Field) string) string {
	if !f.Present() {
		return ""
	}
	return read(f)
}

// Header returns what the signal claims of itself.
func (e *Envelope) Header() Header { return e.header }

// KeyID returns the id of the key that the signal claims to be signed with.
func (e *Envelope) KeyID() string { return e.block.KeyID }

// Open verifies that key signed the signal and is its sender's, and returns the body. It can tell
// whose a key is only by its id, which has to be the sender's DID, "#" and a name. Its error wraps
// [sign.ErrInvalid], or [ErrInvalidBody] for a genuine signal that breaks the rules of its kind.
//
// Package peers refuses an identity whose key's id is under another DID. Open does not check the
// recipient, or any approvals; flyway.VerifySignal does, and also needs no store.
func (e *Envelope) Open(key sign.Key) (Body, error) {
	unsigned := jsonv.MarshalSorted(e.tree.Without("signature"))
	if err := key.Verify(e.header.Kind.domain(), unsigned, e.block); err != nil {
		return nil, err
	}
	body, err := e.signedBody(key)
	if owner, _, _ := strings.Cut(key.ID, "#"); owner != e.header.From.String() {
		return nil, &wire.ForeignKeyError{KeyID: key.ID, Sender: e.header.From.String(), Body: body, BodyErr: err}
	}
	return body, err
}

// signedBody reads the body of a signal that key has signed.
func (e *Envelope) signedBody(key sign.Key) (Body, error) {
	body, err := readBody(e.header, e.tree.Value("body"), false)
	if err != nil {
		return nil, err
	}
	if terms := FinalTerms(body); terms != nil {
		if err := wire.VerifyCoSignature(e, key, terms); err != nil {
			// err is not wrapped, because sign.ErrInvalid would say that the signal's
			// own signature is bad.
			return nil, fmt.Errorf("%w: %s", ErrInvalidBody, err.Error())
		}
	}
	return body, nil
}

// body returns the body's tree, which has not been verified.
func (e *Envelope) body() jsonv.Object {
	body, _ := e.tree.Value("body").(jsonv.Object)
	return body
}

// CoSignature returns the signature over an agreement that the signal carries,
// if any. It does not verify it.
//
// Only flyway's own packages need it.
func (e *Envelope) CoSignature() (agreement.Signature, bool) {
	if e.body().Value("agreementSignature") == nil {
		return agreement.Signature{}, false
	}
	block, err := wire.CoSignature(e)
	return agreement.Signature{
		Participant: e.header.From, SignedAt: e.tree.Text("sentAt"), Signature: block.Signature, KeyID: block.KeyID,
	}, err == nil
}

// Digest identifies the signal's content, signature included. It is computed
// once.
func (e *Envelope) Digest() string {
	if known := e.digest.Load(); known != nil {
		return *known
	}
	// The error is dropped because a parsed tree is always valid JSON.
	digest, _ := sign.Digest(jsonv.MarshalSorted(e.tree))
	e.digest.Store(&digest)
	return digest
}

// Matches reports whether a file holds this same signal, however it is laid out.
//
// Only flyway's own packages need it.
func (e *Envelope) Matches(data []byte) bool {
	other, err := Parse(data)
	return err == nil && other.Digest() == e.Digest()
}

// Footprint estimates the bytes of memory that the envelope and its body hold.
//
// Only flyway's own packages need it.
func (e *Envelope) Footprint() int {
	size := 512 + jsonv.Size(e.tree)
	if e.header.Kind == KindProposal {
		return 2 * size // opening one copies its terms
	}
	return size
}

// InboxFile returns the file that the recipient stores.
func (e *Envelope) InboxFile() []byte { return append([]byte(inboxHeader), codec.YAML(e.tree)...) }

// OutboxFile returns the file that the sender stores.
func (e *Envelope) OutboxFile() []byte { return append([]byte(outboxHeader), codec.YAML(e.tree)...) }

// MarshalJSON returns the whole signal, unknown fields included, in order.
func (e *Envelope) MarshalJSON() ([]byte, error) { return jsonv.Marshal(e.tree), nil }

// ParseTime reads a time as a person types it, by the rule that deadlines and
// other dates in a signal follow: 2026-07-01, 2026-07-01T17:00, or any RFC 3339
// time. A space may stand for the T, and letters may be in lower case. A time
// with no zone is in UTC, and a date alone is its first instant.
func ParseTime(s string) (time.Time, error) {
	t, ok := record.ParseTypedTime(s)
	if !ok {
		return time.Time{}, fmt.Errorf("%s is not %s", record.Quote(s), record.TimeRule)
	}
	return t, nil
}
