package flyway

import (
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ParseKey is [ReadKey] for a key that is in no file, such as one from a pipe or a
// secret manager.
func ParseKey(pem []byte) (sign.Signer, error) { return asSigner(keyfile.Parse(pem)) }
