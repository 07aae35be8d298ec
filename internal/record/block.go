package record

import (
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// Block converts to and from sign.Block, which this package cannot import.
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

var errBlock = errors.New("must hold exactly five strings: verificationKeyId, algorithm, canonicalization, domain and signature")

// ParseBlock reads a signature block. Nothing signs the block itself, so it may
// hold nothing more.
func ParseBlock(v any) (Block, error) {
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
	b := Block{text("verificationKeyId"), text("algorithm"), text("canonicalization"), text("domain"), text("signature")}
	if !complete {
		return Block{}, errBlock
	}
	return b, nil
}
