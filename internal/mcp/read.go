package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/sign"
)

// uncutResults holds, whole, the latest results that were cut. A call that changed
// something cannot be made again just to read its result.
type uncutResults struct {
	mu    sync.Mutex
	kept  []member // oldest first
	bytes int
}

// uncutBytes bounds the results that are kept. The newest is kept whatever its size.
const uncutBytes = 32 << 20

// keep stores a result, and returns the name by which to get it back.
func (u *uncutResults) keep(whole json.RawMessage) string {
	sum := sha256.Sum256(whole)
	name := fmt.Sprintf("%x", sum[:12])
	u.mu.Lock()
	defer u.mu.Unlock()
	u.kept = append(u.kept, member{name, whole})
	u.bytes += len(whole)
	for u.bytes > uncutBytes && len(u.kept) > 1 {
		u.bytes -= len(u.kept[0].value)
		u.kept = slices.Delete(u.kept, 0, 1)
	}
	return name
}

func (u *uncutResults) get(name string) (json.RawMessage, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if whole := valueOf(u.kept, name); whole != nil {
		return whole, nil
	}
	return nil, errors.New("that result is no longer kept: " +
		"read a signal by its id, or call the tool again if it only reads")
}

type readInput struct {
	ID          string `json:"id,omitempty" jsonschema:"The id of a signal, such as a proposal that we are asked to accept."`
	Peer        string `json:"peerDid,omitempty" jsonschema:"With id: the peer that sent or got the signal."`
	AgreementID string `json:"agreementId,omitempty" jsonschema:"In place of id: an agreement that we have signed, to read its terms."`
	Result      string `json:"result,omitempty" jsonschema:"In place of id: cut.result, from a result that was cut."`
	Pointer     string `json:"pointer,omitempty" jsonschema:"Only this part, as a JSON pointer. In a proposal, /body/agreement is the terms and /body/body the text."`
	Offset      uint32 `json:"offset,omitempty" jsonschema:"The nextOffset of the page before. It counts bytes."`
}

type readPage struct {
	// Format is "text" for the contents of a JSON string, and otherwise "json".
	Format     string `json:"format"`
	TotalBytes int    `json:"totalBytes"`
	NextOffset int    `json:"nextOffset,omitempty"`
	Text       string `json:"text"`
}

// read returns one page of a value that may be too long for any other result.
func (s *server) read(ctx context.Context, in readInput) (*readPage, error) {
	whole, err := s.valueToRead(ctx, in)
	if err != nil {
		return nil, err
	}
	value := valueAt(whole, in.Pointer)
	if value == nil {
		return nil, fmt.Errorf("there is nothing at %q: leave the pointer out to read it all", in.Pointer)
	}
	page := &readPage{Format: "json"}
	text := string(value)
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		page.Format = "text"
	}
	page.TotalBytes = len(text)

	pastEnd := int64(in.Offset) > int64(len(text))
	start := int(min(int64(in.Offset), int64(len(text))))
	insideCharacter := start < len(text) && !utf8.RuneStart(text[start])
	if pastEnd || insideCharacter {
		const format = "no page of these %d bytes starts at %d: give the nextOffset of the page before"
		return nil, fmt.Errorf(format, len(text), in.Offset)
	}
	page.Text = prefix(text[start:], pageBytes)
	if end := start + len(page.Text); end < len(text) {
		page.NextOffset = end
	}
	return page, nil
}

// valueToRead returns the value that the input names. It never holds text that
// another tool would withhold.
func (s *server) valueToRead(ctx context.Context, in readInput) (json.RawMessage, error) {
	given := slices.DeleteFunc([]string{in.ID, in.AgreementID, in.Result}, func(v string) bool { return v == "" })
	if len(given) != 1 {
		return nil, errors.New("give one of id, agreementId and result")
	}
	if in.Peer != "" && in.ID == "" {
		return nil, errors.New("peerDid goes only with id: leave it out")
	}
	if in.Result != "" {
		return s.uncut.get(in.Result)
	}
	session, err := s.workspace.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if in.ID != "" {
		return signalJSON(ctx, session, in.ID, in.Peer)
	}
	return termsJSON(ctx, session.Murmuration(), in.AgreementID)
}

// termsJSON returns an agreement's terms only if we have signed them. Anyone can
// offer terms under an id, even a thief.
func termsJSON(ctx context.Context, m *flyway.Murmuration, id string) (json.RawMessage, error) {
	agreed, err := m.Agreement(ctx, id)
	if err != nil {
		return nil, err
	}
	validlyOurs := func(by inbox.Signer) bool {
		return by.DID == m.DID() && by.Standing != sign.Disowned && by.Standing != sign.Stray
	}
	if agreed.Terms == nil || !slices.ContainsFunc(agreed.Signers, validlyOurs) {
		const format = "%s has no valid signature of ours: to read terms that are only offered, give the proposal's id"
		return nil, fmt.Errorf(format, id)
	}
	return agreed.Terms.MarshalJSON()
}

// signalJSON returns the signal with this id. It never guesses between peers: senders
// choose their ids, so one could pass its own terms off as another's.
func signalJSON(ctx context.Context, session *ops.Session, id, peer string) (json.RawMessage, error) {
	var found *flyway.Signal
	var foundWith flyway.DID
	_, err := session.Threads(ctx, ops.ThreadsRequest{ID: id, Peer: peer}, func(c inbox.Conversation) error {
		for _, signal := range c.Signals {
			if signal.ID() != id {
				continue
			}
			if found != nil && foundWith != c.Peer {
				return fmt.Errorf("both %s and %s have a signal with that id: give peerDid", foundWith, c.Peer)
			}
			// If we and the peer both used the id, show the peer's, since an answer would bind that one.
			if found == nil || signal.From() == c.Peer {
				found, foundWith = signal, c.Peer
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, fmt.Errorf("%s is no signal whose text can be shown: "+
			"it is disowned, or it is an agreement's id, which goes in agreementId", id)
	}
	return found.MarshalJSON()
}
