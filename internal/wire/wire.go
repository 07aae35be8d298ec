// Package wire reads and writes the fields of a signal that only flyway itself acts on. Older
// software ignores them, and a signal stays valid whatever they hold.
//
// An envelope.Envelope embeds a [Record], and an envelope.Draft embeds [Additions]. Neither has an
// exported method, so the functions here reach those fields and a user's program does not.
package wire

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Record is a whole signal, which has not been verified.
type Record struct{ signal jsonv.Object }

// NewRecord returns the record of a parsed signal.
func NewRecord(signal jsonv.Object) Record { return Record{signal} }

// An Envelope is an *envelope.Envelope.
type Envelope interface{ whole() jsonv.Object }

func (r *Record) whole() jsonv.Object { return r.signal }

func bodyOf(e Envelope) jsonv.Object {
	body, _ := e.whole().Value("body").(jsonv.Object)
	return body
}

// Approvals returns the people's approvals that a signal carries. It does not verify them.
func Approvals(e Envelope) []people.Approval { return carried.In(bodyOf(e)) }

// ObjectsTo returns the terms digest in an objection that its sender shares with all the
// participants, or "". An objection without it was meant for the proposer alone.
func ObjectsTo(e Envelope) string {
	if body := bodyOf(e); e.whole().Text("kind") == "respond" && body.Text("decision") == "object" {
		return body.Text("objectsTo")
	}
	return ""
}

// Line returns the digests of the earlier terms that a proposed amendment claims to
// descend from, nearest first. The terms that it amends directly are not among them,
// since its own terms name those.
func Line(e Envelope) []string {
	list, _ := bodyOf(e).Value("line").([]any)
	return TextsIn(list[:min(len(list), limits.Line)])
}

// TextsIn returns the items of a list that are text. The result is never nil.
func TextsIn(list []any) []string {
	texts := []string{}
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// CopyDigest identifies one recipient's copy of a final directive or project.
func CopyDigest(e Envelope) string {
	// A round's id is that of its first signal, which is not known until that is signed.
	body := bodyOf(e).Without(carried.Field).Without("copies").Without("roundId")
	// The error is dropped because a tree is always valid JSON.
	digest, _ := sign.Digest(jsonv.Marshal(jsonv.Texts("to", e.whole().Text("to")).With("body", body)))
	return digest
}

// DigestOfCopies returns the digest that people approve for all the copies of a final directive or project.
func DigestOfCopies(copies []string) string {
	digest, _ := sign.Digest(jsonv.Marshal(jsonv.Object{{Key: "copies", Value: jsonv.Strings(copies)}}))
	return digest
}

// ProposalDigest is [DigestOfCopies] for the copies that a signal lists. It lists only their
// digests, so that no recipient learns of the others. If its own is not among them, the result is "".
func ProposalDigest(e Envelope) string {
	list, _ := bodyOf(e).Value("copies").([]any)
	copies := TextsIn(list)
	if !slices.Contains(copies, CopyDigest(e)) {
		return ""
	}
	return DigestOfCopies(copies)
}

// CoSignature returns the block of the signature over terms that a signal carries.
func CoSignature(e Envelope) (record.Block, error) {
	field := record.Read(bodyOf(e), nil).Key("agreementSignature")
	return field.Block(), field.Err()
}

// VerifyCoSignature checks that a signal carries key's signature over terms. The caller
// must know that the key is its sender's.
func VerifyCoSignature(e Envelope, key sign.Key, terms *agreement.Terms) error {
	block, err := CoSignature(e)
	if err != nil {
		return err
	}
	if err := key.Verify(sign.Agreement, terms.Target(), sign.Block(block)); err != nil {
		return fmt.Errorf("agreementSignature: %w", err)
	}
	return nil
}

// A ForeignKeyError refuses to open a signal under a key that did sign it, but whose id does
// not name its sender. It matches [sign.ErrInvalid].
//
// A DID document may give a key any id, such as "#key-1". The gate knows from a recognition
// whose key it is, so it goes on with Body and BodyErr, which are what opening would have given.
type ForeignKeyError struct {
	KeyID, Sender string
	Body          any
	BodyErr       error
}

func (e *ForeignKeyError) Error() string {
	return fmt.Sprintf("%v: it claims to be from %s, and the key %s is not named as one of that DID",
		sign.ErrInvalid, e.Sender, record.Quote(e.KeyID))
}

func (e *ForeignKeyError) Unwrap() error { return sign.ErrInvalid }
