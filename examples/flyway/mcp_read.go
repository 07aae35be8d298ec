package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
)

// uncutResults holds the latest results that were cut. A call that changed
// something cannot be made again just to read its result.
type uncutResults struct {
	mu    sync.Mutex
	kept  []member // oldest first
	bytes int
}

const uncutBytes = 32 << 20

// keep returns the name by which to get a result back.
func (u *uncutResults) keep(whole json.RawMessage) string {
	sum := sha256.Sum256(whole)
	name := fmt.Sprintf("%x", sum[:12])
	u.mu.Lock()
	defer u.mu.Unlock()
	u.kept, u.bytes = append(u.kept, member{name, whole}), u.bytes+len(whole)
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
	return nil, errors.New("that result is no longer kept: read a signal by its id, or call the tool again if it only reads")
}

func valueOf(all []member, key string) json.RawMessage {
	if i := slices.IndexFunc(all, func(m member) bool { return m.key == key }); i >= 0 {
		return all[i].value
	}
	return nil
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
	onlyJSON
	// Format is text for a string's own text, or json.
	Format     string `json:"format"`
	TotalBytes int    `json:"totalBytes"`
	NextOffset int    `json:"nextOffset,omitempty"`
	Text       string `json:"text"`
}

func (s *toolServer) read(ctx context.Context, in readInput) (report, error) {
	value, err := s.source(ctx, in)
	if err != nil {
		return nil, err
	}
	if in.Pointer != "" {
		for key := range strings.SplitSeq(strings.TrimPrefix(in.Pointer, "/"), "/") {
			if value = valueOf(members(value), strings.NewReplacer("~1", "/", "~0", "~").Replace(key)); value == nil {
				return nil, fmt.Errorf("there is nothing at %q: leave the pointer out to read it all", in.Pointer)
			}
		}
	}
	r, text := readPage{Format: "json"}, string(value)
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		r.Format = "text"
	}
	r.TotalBytes = len(text)
	start := int(min(int64(in.Offset), int64(len(text))))
	if int64(in.Offset) > int64(len(text)) || start < len(text) && !utf8.RuneStart(text[start]) {
		return nil, fmt.Errorf("no page of these %d bytes starts at %d: give the nextOffset of the page before", len(text), in.Offset)
	}
	if r.Text = prefix(text[start:], pageBytes); start+len(r.Text) < len(text) {
		r.NextOffset = start + len(r.Text)
	}
	return r, nil
}

// source returns what there is to read. It holds no text that another tool would withhold.
func (s *toolServer) source(ctx context.Context, in readInput) (value json.RawMessage, err error) {
	if given := slices.DeleteFunc([]string{in.ID, in.AgreementID, in.Result}, func(v string) bool { return v == "" }); len(given) != 1 {
		return nil, errors.New("give one of id, agreementId and result")
	}
	if in.Result != "" {
		return s.uncut.get(in.Result)
	}
	_, err = s.with(ctx, func(m *flyway.Murmuration) (_ report, err error) {
		if in.ID != "" {
			value, err = s.signalJSON(ctx, m, in)
			return nil, err
		}
		agreed, err := m.Agreement(ctx, in.AgreementID)
		if err != nil {
			return nil, err
		}
		// Anyone can offer terms under an id, a thief included.
		if agreed.Terms == nil || !slices.ContainsFunc(agreed.Signers, func(by inbox.Signer) bool {
			return by.DID == m.DID() && by.Standing != sign.Disowned && by.Standing != sign.Stray
		}) {
			return nil, fmt.Errorf("%s has no valid signature of ours: to read terms that are only offered, give the proposal's id", in.AgreementID)
		}
		value, err = agreed.Terms.MarshalJSON()
		return nil, err
	})
	return value, err
}

// signalJSON never guesses between peers: senders choose their ids, so one could
// pass its own terms off as another's.
func (s *toolServer) signalJSON(ctx context.Context, m *flyway.Murmuration, in readInput) (json.RawMessage, error) {
	var found *flyway.Signal
	var with flyway.DID
	_, err := s.threads(ctx, m, threadsRequest{ID: in.ID, Peer: in.Peer}, func(t thread) error {
		for _, signal := range t.Signals {
			switch {
			case signal.ID() != in.ID:
			case found != nil && with != t.Peer:
				return fmt.Errorf("both %s and %s have a signal with that id: give peerDid", with, t.Peer)
			case found == nil || signal.From() == t.Peer: // the peer's is the one that an answer would bind
				found, with = signal, t.Peer
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, fmt.Errorf("%s is no signal whose text can be shown: it is disowned, or it is an agreement's id, which goes in agreementId", in.ID)
	}
	return found.MarshalJSON()
}
