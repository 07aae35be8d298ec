package record

import (
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// A Block has the fields of sign.Block, and converts to and from it. This package
// cannot use that type, because package sign imports this one.
type Block struct {
	KeyID            string
	Algorithm        string
	Canonicalization string
	Domain           string
	Signature        string
}

// Object returns the block in file order.
func (b Block) Object() jsonv.Object {
	return jsonv.Object{
		{Key: "verificationKeyId", Value: b.KeyID},
		{Key: "algorithm", Value: b.Algorithm},
		{Key: "canonicalization", Value: b.Canonicalization},
		{Key: "domain", Value: b.Domain},
		{Key: "signature", Value: b.Signature},
	}
}

var errBlock = errors.New("must hold exactly five strings: " +
	"verificationKeyId, algorithm, canonicalization, domain and signature")

// parseBlock reads a signature block. Nothing signs the block itself, so it may
// hold nothing more.
func parseBlock(v any) (Block, error) {
	o, _ := v.(jsonv.Object)
	if len(o) != 5 {
		return Block{}, errBlock
	}
	complete := true
	text := func(key string) string {
		s, ok := o.Value(key).(string)
		complete = complete && ok
		return s
	}
	b := Block{
		KeyID:            text("verificationKeyId"),
		Algorithm:        text("algorithm"),
		Canonicalization: text("canonicalization"),
		Domain:           text("domain"),
		Signature:        text("signature"),
	}
	if !complete {
		return Block{}, errBlock
	}
	return b, nil
}
