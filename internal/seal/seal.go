// Package seal signs a commit of a murmuration's own records with the murmuration's key.
//
// Where the default branch is protected, those records reach it through the same checks as
// a stranger's branch. Many of them, such as receipts, are not signed, so the checks
// could not otherwise tell them from a forgery.
package seal

import (
	"context"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Subject is the first line of the message of a commit of our own records, sealed or not.
const Subject = "Update flyway records"

const domain sign.Domain = "flyway-v1:commit"

const trailer = "\nFlyway-Seal: "

// A Change is what a seal covers: the files of Tree, in place of those of the commit Base.
// Naming Base keeps a seal from being used later to bring old records back.
type Change struct{ Base, Tree string }

func (c Change) signed() []byte { return jsonv.Marshal(jsonv.Texts("base", c.Base, "tree", c.Tree)) }

// Message returns the message of a sealed commit.
func Message(ctx context.Context, signer sign.Signer, keyID string, c Change) (string, error) {
	block, err := sign.Sign(ctx, signer, keyID, domain, c.signed())
	if err != nil {
		return "", err
	}
	return Subject + "\n" + trailer + block.Signature, nil
}

// HasSubject reports whether a commit's message starts with [Subject]. That proves nothing.
func HasSubject(message string) bool { return strings.HasPrefix(message+"\n", Subject+"\n") }

// IsIn reports whether a commit's message has a seal, valid or not.
func IsIn(message string) bool { return strings.Contains(message, trailer) }

// Verify checks the seal in a commit's message.
func Verify(message string, key sign.Key, c Change) error {
	_, rest, _ := strings.Cut(message, trailer)
	signature, _, _ := strings.Cut(rest, "\n")
	return key.Verify(domain, c.signed(), sign.NewBlock(key.ID, domain, signature))
}
