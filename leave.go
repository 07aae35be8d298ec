package flyway

import (
	"context"

	"github.com/murmurations-ai/flyway-go/sign"
)

// Exit leaves a peer, or a project or syndicate shared with it, and so closes
// the agreements in [Sent].Covers. It does not withdraw recognition.
func (m *Murmuration) Exit(ctx context.Context, to DID, e Exit, opts *SendOptions) (*Sent, error) {
	var covers []string
	sent, err := m.send(ctx, opts, func(s sign.Signer) (signal *Signal, err error) {
		signal, covers, err = m.box.Exit(ctx, s, to, e)
		return signal, err
	})
	if err != nil {
		return nil, err
	}
	sent.Covers = covers
	return sent, nil
}
