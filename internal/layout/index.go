package layout

import (
	"fmt"
	"strings"
)

// IndexHead names the record that says what the index's parts must hold.
const IndexHead = Index + "/head"

// IndexPart names one part of the index.
func IndexPart(n int) string { return fmt.Sprintf("%s/parts/%02x", Index, n) }

// ReceiptOf names the receipt for a record in the outbox.
func ReceiptOf(signal string) string { return Receipts + strings.TrimPrefix(signal, string(Outbox)) }

// SignalOf names the record in the outbox that a receipt is for.
func SignalOf(receipt string) string { return string(Outbox) + strings.TrimPrefix(receipt, Receipts) }
