package sign

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/signing"
)

// A record may be signed by its digest. The signature is then over {"digest": D}, under a domain
// that is used for digests of that kind of record and for nothing else. So it cannot pass for a
// signature over a whole record, even one that looks like that, nor for one of another kind.

// forDigests returns the domain under which a digest of this kind of record is signed. It is
// empty for the kinds that every implementation has to verify, which are always signed whole.
func (d Domain) forDigests() Domain {
	switch d {
	case Notice:
		return Notice // which is never signed whole
	case Recognition, Unrecognition, Archive,
		signing.KeyEntry, signing.KeyEndorsement, signing.Profile, signing.Export:
		return d + "-digest"
	}
	return ""
}

// digestRecord returns what is signed in place of a record.
func digestRecord(recordJSON []byte) ([]byte, error) {
	digest, err := Digest(recordJSON)
	return jsonv.Marshal(jsonv.Texts("digest", digest)), err
}

// signWholeOrDigest returns a signature, and the domain that it is under. It prefers the whole
// record, which earlier releases can verify too.
func signWholeOrDigest(ctx context.Context, signer Signer, domain Domain, recordJSON []byte) (Domain, []byte, error) {
	whole, err := appendMessage(nil, domain, recordJSON)
	if err != nil {
		return "", nil, err
	}
	forDigests := domain.forDigests()
	_, onlyWhole := signer.(signing.Whole)
	_, onlyDigest := signer.(signing.ByDigest)
	onlyWhole = onlyWhole || forDigests == ""
	onlyDigest = onlyDigest || forDigests == domain ||
		signing.Limit(signer) == signing.Unsaid && len(whole) > limits.OfferedMessage
	if onlyWhole || !onlyDigest {
		signature, err := signMessage(ctx, signer, domain, whole)
		if _, tooLong := errors.AsType[*TooLongError](err); onlyWhole || !tooLong {
			return domain, signature, err
		}
	}
	short, err := digestRecord(recordJSON)
	if err == nil {
		short, err = appendMessage(nil, forDigests, short)
	}
	if err != nil {
		return "", nil, err
	}
	signature, err := signMessage(ctx, signer, forDigests, short)
	return forDigests, signature, err
}
