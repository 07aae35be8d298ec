package layout

import "github.com/murmurations-ai/flyway-go/did"

// Unsigned notes that go into git.
const (
	keyNotes         = "flyway/idempotency"
	Dismissals       = "flyway/dismissed"
	PullRequestMarks = "flyway/offered"
)

// KeyNotes is the folder that says which signal was sent under an idempotency key.
// Unlike a claim it goes into git, and so has a file for each clone's signal.
func KeyNotes(key string) string { return keyNotes + "/" + hashed(key) }

// Dismissed exists once a person has taken this item off the agenda.
func Dismissed(key string) string { return Dismissals + "/" + key + ".yaml" }

// PullRequestMark names the note that a signal was meant to become a pull request.
// It outlasts the receipts, and its content never varies, so it cannot conflict.
func PullRequestMark(to did.DID, id string) string {
	return PullRequestMarks + "/" + to.Path() + "/" + id + ".yaml"
}
