package layout

import "github.com/murmurations-ai/flyway-go/did"

// LastRoute names the note of how we last sent to a peer. It lies among the
// receipts because, like them, it may hold a local path.
func LastRoute(to did.DID) string { return Receipts + "/" + to.Path() + "/@route.yaml" }

// PullRequestMark names the note that a signal was meant to become a pull request.
// It outlasts the receipts, and its content never varies, so it cannot conflict.
func PullRequestMark(to did.DID, id string) string {
	return "flyway/offered/" + to.Path() + "/" + id + ".yaml"
}
