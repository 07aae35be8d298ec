package agreement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrNotAgreement means that a file is not an agreement at all, rather than a
// faulty one.
var ErrNotAgreement = errors.New("not an agreement file")

// ErrUnknownSigner is what the keys function of [Verify] returns to have one signer's
// signature left unchecked.
var ErrUnknownSigner = errors.New("no key for this signer")

const fileHeader = "# flyway co-signed agreement — byte-identical in every participant repo.\n" +
	"# Do not hand-edit; the signatures cover the canonical form of this document.\n"

// fileOrder lists the keys that come first in an agreement file, in their order. Never add to
// it: every participant must write the same bytes, and older software has this same list.
const fileOrder = "id schemaVersion createdAt participants driver purpose expectations decisionRule review exit " +
	"state signatures culture term metrics disputeResolution constraints concerns trigger acceptanceCriteria " +
	"originTensionId projectId syndicateId"

// A Signature is one participant's signature over [Terms.Target].
type Signature struct {
	Participant did.DID `json:"participant"`
	// SignedAt is the sentAt of the signal that carried the signature, as that
	// signal spells it. The signature does not cover it.
	SignedAt  string `json:"signedAt"`
	Signature string `json:"signature"`
	KeyID     string `json:"verificationKeyId"`
}

// Encode returns the agreement file. Every participant gets the same bytes. It
// fails if the file would be too large to read back.
//
// Only flyway's own packages need it.
func Encode(t *Terms, signatures []Signature) ([]byte, error) {
	signatures = slices.Clone(signatures)
	slices.SortFunc(signatures, func(a, b Signature) int {
		return strings.Compare(a.Participant.String(), b.Participant.String())
	})
	list := jsonv.List(signatures, func(s Signature) any {
		return jsonv.Texts("participant", s.Participant.String(), "signedAt", s.SignedAt,
			"signature", s.Signature, "verificationKeyId", s.KeyID)
	})
	tree := inFileOrder(t.agreed().With("signatures", list))
	data := append([]byte(fileHeader), codec.YAML(tree)...)
	if len(data) > limits.Record {
		return nil, invalid(fmt.Errorf("its file would be %d bytes, and the limit is %d", len(data), limits.Record))
	}
	return data, nil
}

// inFileOrder returns a copy of tree with the known keys first. The others follow in
// the order of their UTF-16 units, which is how JavaScript sorts.
func inFileOrder(tree jsonv.Object) jsonv.Object {
	// Known keys rank below zero, which is the rank of every other key.
	rank := map[string]int{}
	known := strings.Fields(fileOrder)
	for i, key := range known {
		rank[key] = i - len(known)
	}
	units := func(key string) []uint16 { return utf16.Encode([]rune(key)) }
	tree = slices.Clone(tree)
	slices.SortFunc(tree, func(a, b jsonv.Member) int {
		return cmp.Or(rank[a.Key]-rank[b.Key], slices.Compare(units(a.Key), units(b.Key)))
	})
	return tree
}

// A File is an agreement file whose signatures verified, except for those in Unchecked.
type File struct {
	Terms      *Terms
	Signatures []Signature
	// Unsigned lists the participants who have not signed. Unless it is empty,
	// the agreement is incomplete and not in force.
	Unsigned []did.DID
	// Unchecked lists the signers whose lookup gave [ErrUnknownSigner]. They count as Unsigned.
	Unchecked []did.DID
	// Keys has the key under which each other signature verified.
	Keys map[did.DID]sign.Key
	// Digest is equal for files with the same content, whatever their line ends.
	Digest string
}

// Verify parses an agreement file and checks every signature in it. keys returns
// the keys that the caller trusts for a participant; its error is returned as it is,
// unless it is [ErrUnknownSigner]. Among three or more, two signers may not share a key.
//
// A fault in the file wraps [ErrInvalid], and also [ErrNotAgreement] or
// [sign.ErrInvalid] where that is the cause. A file says nothing of exits or of approvals.
func Verify(data []byte, keys func(did.DID) ([]sign.Key, error)) (*File, error) {
	f, err := parseFile(data)
	if err != nil {
		return nil, err
	}
	target := jsonv.MarshalSorted(f.Terms.agreed())
	owners := map[string]did.DID{} // by public key
	for _, s := range f.Signatures {
		trusted, err := keys(s.Participant)
		if errors.Is(err, ErrUnknownSigner) {
			f.Unchecked = append(f.Unchecked, s.Participant)
			continue
		}
		if err != nil {
			return nil, err
		}
		key, err := s.verify(target, trusted)
		if err != nil {
			return nil, invalid(fmt.Errorf("signed by %s: %w", s.Participant, err))
		}
		if other, shared := owners[string(key.Public)]; shared && f.Terms.AmongMany() {
			return nil, invalid(fmt.Errorf("%s and %s signed with one key, so one signature would count twice",
				other, s.Participant))
		}
		f.Keys[s.Participant] = key
		owners[string(key.Public)] = s.Participant
	}
	f.Unsigned = slices.DeleteFunc(f.Terms.Participants(), func(p did.DID) bool {
		_, signed := f.Keys[p]
		return signed
	})
	return f, nil
}

// verify returns the key that made the signature.
func (s Signature) verify(target []byte, trusted []sign.Key) (sign.Key, error) {
	err := fmt.Errorf("%w: we trust no key with the id %s", sign.ErrInvalid, record.Quote(s.KeyID))
	for _, key := range trusted {
		if key.ID != s.KeyID {
			continue
		}
		err = key.Verify(sign.Agreement, target, sign.NewBlock(s.KeyID, sign.Agreement, s.Signature))
		if err == nil {
			return key, nil
		}
	}
	return sign.Key{}, err
}

// parseFile reads an agreement file and checks its form. It verifies no signature.
func parseFile(data []byte) (*File, error) {
	document, err := codec.ParseYAML(data, limits.Record)
	if err != nil {
		return nil, invalid(fmt.Errorf("%w: %w", ErrNotAgreement, err))
	}
	if tree, _ := document.(jsonv.Object); tree.Value("participants") == nil && tree.Value("signatures") == nil {
		return nil, invalid(fmt.Errorf("%w: it has no participants and no signatures", ErrNotAgreement))
	}
	terms, err := checked(document, nil, checkReceived)
	if err != nil {
		return nil, err
	}
	f := &File{Terms: terms, Keys: map[did.DID]sign.Key{}}
	top := record.Read(document, nil)
	// The signatures cover the terms with the state "agreed", whatever the file says.
	// So a file with any other state would show something that nobody signed.
	record.OneOf(top.Key("state"), stateAgreed)
	unsigned := make(map[did.DID]bool, len(terms.participants))
	for _, p := range terms.participants {
		unsigned[p] = true
	}
	for _, item := range top.Key("signatures").SomeItems() {
		item.Key("signedAt").Time()
		s := Signature{
			Participant: record.Parsed(item.Key("participant"), did.Parse),
			SignedAt:    item.Key("signedAt").Text(),
			Signature:   item.Key("signature").Text(),
			KeyID:       item.Key("verificationKeyId").Text(),
		}
		if len(item.Object()) != 4 {
			item.Fail("holds a field that nobody signed")
		}
		if !unsigned[s.Participant] {
			item.Key("participant").Fail("is not a participant, or signs twice")
		}
		delete(unsigned, s.Participant)
		f.Signatures = append(f.Signatures, s)
	}
	if len(f.Signatures) > limits.Participants {
		top.Key("signatures").Fail("lists %d, and the limit is %d", len(f.Signatures), limits.Participants)
	}
	if err := top.Err(); err != nil {
		return nil, invalid(err)
	}
	f.Digest, err = sign.Digest(jsonv.Marshal(document))
	return f, err
}
