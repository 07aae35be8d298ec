package keyring

import (
	"cmp"
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/sign"
)

const (
	profileSchema             = "flyway-profile-v0"
	profileDomain sign.Domain = signing.Profile
	takesNotices              = "notice"
	lastRevision              = 1<<31 - 1
)

// A SignedProfile is what an identity says of itself that may change under one key.
// It is well formed, but only [History.Counts] says whether to believe it.
type SignedProfile struct {
	DID      did.DID
	Revision int
	Digest   Digest
	Tree     jsonv.Object
	// Address is the git URL that the identity has moved to, or "".
	Address string

	takes []string
}

// ParseProfile reads a profile's file.
func ParseProfile(data []byte) (*SignedProfile, error) {
	tree, err := codec.ParseJSON(data, limits.Profile)
	if err != nil {
		return nil, err
	}
	top := record.Read(tree, nil)
	record.OneOf(top.Key("schema"), profileSchema)
	p := &SignedProfile{
		DID:      record.Parsed(top.Key("did"), did.Parse),
		Revision: readNumber(top.Key("revision"), 1, lastRevision),
		Tree:     top.Object(),
		Address:  top.Object().Text("address"),
	}
	for _, item := range top.Key("takes").Items() {
		p.takes = append(p.takes, item.Text())
	}
	if err := top.Err(); err != nil {
		return nil, err
	}
	if p.Digest, err = DigestOf(p.Tree); err != nil {
		return nil, err
	}
	return p, nil
}

// TakesNotices reports whether the profile asks for notices. p may be nil.
func (p *SignedProfile) TakesNotices() bool {
	return p != nil && slices.Contains(p.takes, takesNotices)
}

// NextProfile returns the file of a profile that takes notices. It keeps all else
// that the last one, which may be nil, said. The file holds no date, so two clones
// that both publish it write the same bytes.
func NextProfile(
	ctx context.Context, signer sign.Signer, id did.DID, keyID string, last *SignedProfile,
) ([]byte, error) {
	var takes []string
	if last != nil {
		takes = slices.Clip(last.takes)
	}
	if !last.TakesNotices() {
		takes = append(takes, takesNotices)
	}
	return signProfile(ctx, signer, keyID, revised(id, last).With("takes", jsonv.Strings(takes)))
}

// MovedProfile is [NextProfile] for a new address. It asks for notices only if the last one did.
func MovedProfile(
	ctx context.Context, signer sign.Signer, id did.DID, keyID string, last *SignedProfile, address string,
) ([]byte, error) {
	return signProfile(ctx, signer, keyID, revised(id, last).With("address", address))
}

// revised returns the next revision of a profile, which may be nil, without a signature.
func revised(id did.DID, last *SignedProfile) jsonv.Object {
	if last == nil {
		return jsonv.Texts("schema", profileSchema, "did", id.String()).With("revision", 1.0).With("takes", []any{})
	}
	return last.Tree.Without("signature").With("revision", float64(min(last.Revision, lastRevision-1)+1))
}

func signProfile(ctx context.Context, signer sign.Signer, keyID string, tree jsonv.Object) ([]byte, error) {
	tree, err := Sign(ctx, signer, keyID, profileDomain, tree, "signature")
	if err != nil {
		return nil, err
	}
	return codec.JSON(tree), nil
}

// Counts reports whether a profile is the identity's: the current key signed it, or
// the entry that brought that key in carried it over. So a profile ends with its
// key unless the next key names it. The owner names only the one in its own
// repository, and older software names none. p may be nil.
func (h *History) Counts(p *SignedProfile) bool {
	if p == nil || p.DID != h.DID {
		return false
	}
	return h.carries(p) || Verify(h.Head().Key, profileDomain, p.Tree, "signature") == nil
}

// carries reports whether the entry that brought in the current key names this
// profile.
func (h *History) carries(p *SignedProfile) bool {
	return h.Entries[h.Since(h.Head().Key)].Profile == p.Digest
}

// LatestProfile returns the latest of the files that count as a profile, or nil.
// What the current key signed is later than what it carried over, whatever revision
// an earlier key claimed. Then the higher revision wins, and then the higher digest.
func (h *History) LatestProfile(files ...[]byte) *SignedProfile {
	var latest *SignedProfile
	for _, file := range files {
		p, _ := ParseProfile(file)
		if !h.Counts(p) {
			continue
		}
		if latest == nil || h.carries(latest) ||
			!h.carries(p) && cmp.Or(cmp.Compare(p.Revision, latest.Revision), compare(p.Digest, latest.Digest)) > 0 {
			latest = p
		}
	}
	return latest
}
