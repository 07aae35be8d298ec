package sign

import (
	"context"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/signing"
)

// A TooLongError refuses a record that has to be signed whole, and that the [Signer] cannot take.
type TooLongError struct {
	// Domain says what kind of record it is.
	Domain Domain
	// Size is the length of the message in bytes, and Limit the most that the signer takes.
	// Limit is 0 if the signer does not say, and Err is then its own error.
	Size, Limit int
	Err         error
	// Field is the part of the record that takes the most room, such as "body.agreement".
	Field string
}

func (e *TooLongError) Error() string {
	kind := strings.TrimPrefix(string(e.Domain), "flyway-v1:")
	if e.Domain == Respond {
		kind = "response"
	}
	limit := fmt.Sprintf("takes at most %d", e.Limit)
	if e.Err != nil {
		limit = fmt.Sprintf("takes short messages but fails for this one (%v)", e.Err)
	}
	return fmt.Sprintf("the %s has to be signed whole for older software to verify it: that is %d bytes, "+
		"and the signer %s; its longest part is %s", kind, e.Size, limit, record.Quote(e.Field))
}

// Unwrap returns the signer's error, if there is one.
func (e *TooLongError) Unwrap() error { return e.Err }

// signMessage has a signer sign what [appendMessage] made for a domain.
func signMessage(ctx context.Context, signer Signer, domain Domain, msg []byte) ([]byte, error) {
	limit := signing.Limit(signer)
	tooLong := func(cause error) error {
		field := longestField(msg[len(domain)+1:])
		return &TooLongError{Domain: domain, Size: len(msg), Limit: limit, Err: cause, Field: field}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if limit != signing.Unsaid && len(msg) > limit {
		return nil, tooLong(nil)
	}
	signature, err := signer.Sign(ctx, msg)
	// An outage must not be taken for a limit, since older software cannot read what is then
	// signed by its digest. So the signer has to take a short message, and fail once more.
	mayBeLength := err != nil && limit == signing.Unsaid && len(msg) > limits.LeastMessage
	if mayBeLength && ctx.Err() == nil && signing.Probe(ctx, signer, 0) == nil {
		if signature, err = signer.Sign(ctx, msg); err != nil && ctx.Err() == nil {
			return nil, tooLong(err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("signing %d bytes: %w", len(msg), err)
	}
	return signature, nil
}

// longestField names the longest member of a record or, if that is a signal's body, of the body.
func longestField(recordJSON []byte) string {
	tree, _ := codec.ParseJSON(recordJSON, len(recordJSON))
	longest := longestMember(tree)
	if inner := longestMember(longest.Value); longest.Key == "body" && inner.Key != "" {
		return "body." + inner.Key
	}
	return longest.Key
}

func longestMember(tree any) (longest jsonv.Member) {
	members, _ := tree.(jsonv.Object)
	most := 0
	for _, m := range members {
		if size := len(jsonv.Marshal(m.Value)); size > most {
			longest, most = m, size
		}
	}
	return longest
}
