package webhook

import (
	"net/http"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Knock is a signal that the gate refused. It is small, and may be kept.
type Knock struct {
	// Code, Detail and Standing are those of the [inbox.Refusal].
	Code     inbox.Code
	Detail   string
	Standing sign.Standing
	// Unverified is what the signal says of itself, or nil if it does not parse.
	Unverified *Claim
	// RemoteAddr is that of the request, which may be a proxy's.
	RemoteAddr string
}

// A Claim is what a refused signal says of itself. Anyone can write anything
// there: it does not show that From has sent a signal at all.
type Claim struct {
	ID       string
	From, To did.DID
	Kind     envelope.Kind
	SentAt   time.Time
	// KeyID is free text, cut at 1 KiB. Quote it wherever it is shown.
	KeyID string
}

// knockOf summarizes a refusal. It copies each string, because a substring of a large
// body would keep all of that body in memory.
func knockOf(r *http.Request, refusal *inbox.Refusal) Knock {
	knock := Knock{
		Code:       refusal.Code,
		Detail:     strings.Clone(refusal.Detail),
		Standing:   refusal.Standing,
		RemoteAddr: r.RemoteAddr,
	}
	if env := refusal.Claimed; env != nil {
		h := env.Header()
		keyID := env.KeyID()
		keyID = strings.ToValidUTF8(keyID[:min(len(keyID), limits.KeyID)], "")
		knock.Unverified = &Claim{
			ID:     strings.Clone(h.ID),
			From:   cloneDID(h.From),
			To:     cloneDID(h.To),
			Kind:   envelope.Kind(strings.Clone(string(h.Kind))),
			SentAt: h.SentAt,
			KeyID:  strings.Clone(keyID),
		}
	}
	return knock
}

func cloneDID(id did.DID) did.DID {
	clone, _ := did.Parse(strings.Clone(id.String())) // it has parsed before
	return clone
}
