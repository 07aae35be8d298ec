package flyway

import (
	"context"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// ExportOptions are the choices in [Murmuration.Export].
type ExportOptions = inbox.ExportOptions

// Export returns one signed file with which an outsider can check an agreement,
// through proof.Verify. [inbox.Box.Export] says what it holds. opts may be nil.
func (m *Murmuration) Export(ctx context.Context, id string, opts *ExportOptions) ([]byte, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return m.box.Export(ctx, signer, id, orZero(opts))
}
