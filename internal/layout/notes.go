package layout

import (
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// Receipts holds our notes of how far each signal got.
const Receipts = "flyway/receipts"

// Receipt names the receipt of a signal that we sent.
func Receipt(to did.DID, id string) string { return Receipts + "/" + to.Path() + "/" + id + ".yaml" }

// ReceiptOf names the receipt for a record in the outbox.
func ReceiptOf(signal string) string { return Receipts + strings.TrimPrefix(signal, string(Outbox)) }

// SignalOf names the record in the outbox that a receipt is for.
func SignalOf(receipt string) string { return string(Outbox) + strings.TrimPrefix(receipt, Receipts) }

// LastRoute names the note in which an earlier release kept how it last sent to a peer.
func LastRoute(to did.DID) string { return Receipts + "/" + to.Path() + "/@route.yaml" }

// Folders holds the paths of peers' folders. They are private, so git ignores it.
const Folders = "flyway/folders"

// FolderNote names the note of where a peer's folder is.
func FolderNote(peer did.DID) string { return Folders + "/" + peer.Path() + "/@folder.yaml" }

// privateMarks holds the marks that keep other clones from publishing a signal. Unlike
// receipts and folder notes, they go into git.
const privateMarks = "flyway/private"

// FolderMark exists once a peer has been recognized from a folder.
func FolderMark(peer did.DID) string { return privateMarks + "/" + peer.Path() + "/@folder.yaml" }

// PrivateMark exists if a signal's sender chose another way than the recipient's git URL.
func PrivateMark(to did.DID, id string) string {
	return privateMarks + "/" + to.Path() + "/" + id + ".yaml"
}

// Unsigned notes that go into git.
const (
	keyNotes         = "flyway/idempotency"
	Dismissals       = "flyway/dismissed"
	PullRequestMarks = "flyway/offered"
)

// KeyNotes names the folder whose notes say which signal was sent under an idempotency
// key. Unlike a claim it goes into git, so it has one file for each signal, in case
// two clones both used the key.
func KeyNotes(key string) string { return keyNotes + "/" + hashed(key) }

// Dismissed exists once a person has taken this item off the agenda.
func Dismissed(key string) string { return Dismissals + "/" + key + ".yaml" }

// PullRequestMark names the note that a signal was meant to become a pull request.
// It outlasts the receipts, and its content never varies, so it cannot conflict.
func PullRequestMark(to did.DID, id string) string {
	return PullRequestMarks + "/" + to.Path() + "/" + id + ".yaml"
}
