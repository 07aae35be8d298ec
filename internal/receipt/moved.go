package receipt

import (
	"cmp"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/transport"
)

// This file says what a receipt is worth once its recipient has another git URL. That follows
// from the records alone, so it holds in every clone, and whenever a process was killed.

// Address returns what a receipt keeps of its recipient's git URL, which may be empty. The
// result never is, so that it differs from a receipt of a release that kept none.
func Address(gitURL string) string { return cmp.Or(gitURL, "none") }

// Moved reports whether the recipient has come by its present git URL since the receipt's
// attempt, and the route is one that can follow it there.
func Moved(r transport.Receipt, gitURL string) bool {
	if gitURL == "" || r.GitURL == gitURL {
		return false
	}
	switch r.Transport {
	case "git":
		// In a receipt that kept no URL, an offer's Ref still shows it.
		return !strings.HasPrefix(r.Ref, gitURL+"#")
	case "github-pr":
		return true
	case transport.FolderName, "url-webhook":
		// If no URL was kept, the sender may have passed this one over to keep the signal private.
		return r.GitURL != ""
	default:
		return false
	}
}

// Waits reports whether the signal has not arrived, and neither side has given it up.
func Waits(r transport.Receipt) bool { return Pending(r) || r.State == transport.Offered }

// At returns the receipt as it stands while its recipient is at gitURL. A signal that waits
// at another address is due at once: no refusal there matters, and an offer may have been
// left behind.
func At(r transport.Receipt, gitURL string) transport.Receipt {
	if !Waits(r) || !Moved(r, gitURL) {
		return r
	}
	r = InState(r, transport.Recorded)
	r.RetryAt, r.Cause, r.Code, r.Permanent = time.Time{}, "", "", false
	r.Detail = "it has not been tried since its recipient was recognized at its present git URL"
	return r
}
