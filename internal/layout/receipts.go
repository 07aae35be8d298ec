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

// LastRoute names the note of how we last sent to a peer. It lies among the
// receipts because, like them, it may hold a local path.
func LastRoute(to did.DID) string { return Receipts + "/" + to.Path() + "/@route.yaml" }
