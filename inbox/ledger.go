package inbox

import (
	"context"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A ledger has what decides whether an agreement is closed: the exits, and when
// each co-signature was sent.
type ledger struct {
	exits    map[did.DID][]*Signal
	carriers map[coSignature][]carrier
	// proposed and accepted date each final proposal and its earliest accept.
	proposed, accepted map[signalKey]time.Time
}

type coSignature struct {
	signer did.DID
	value  string
}

type signalKey struct {
	from, to did.DID
	id       string
}

type carrier struct {
	proposal signalKey // the carrier itself, or what it accepts
	sentAt   time.Time
}

// survey reads the inbox and the outbox once. visit, if set, sees each valid signal.
func (g gate) survey(ctx context.Context, f Filter, visit func(*Signal) error) (*ledger, error) {
	l := &ledger{map[did.DID][]*Signal{}, map[coSignature][]carrier{}, map[signalKey]time.Time{}, map[signalKey]time.Time{}}
	for _, s := range []side{received, sent} {
		for r, err := range g.scan(ctx, s, Filter{Peer: f.Peer}) {
			signal := r.Signal
			switch {
			case err != nil:
			case signal != nil && visit != nil:
				err = visit(signal)
			case signal == nil && s == received:
				signal, err = g.archived(ctx, r)
			}
			if err != nil {
				return nil, err
			}
			if signal != nil {
				l.note(signal)
			}
		}
	}
	return l, nil
}

// archived returns a refused signal that still counts for the ledger, because it
// was valid under a recognition that has ended: an exit that we listed then, or
// the carrier of a co-signature. Otherwise it returns nil.
func (g gate) archived(ctx context.Context, r Result) (*Signal, error) {
	if r.Unverified == nil {
		return nil, nil
	}
	h := r.Unverified.Header()
	_, carries := r.Unverified.CoSignature()
	if h.Kind != envelope.KindExit && !carries {
		return nil, nil
	}
	former, err := g.trust.Former(ctx, h.From)
	if err != nil {
		return nil, err
	}
	for _, f := range former {
		if h.Kind == envelope.KindExit && !f.Honors(r.Unverified.Digest(), h.SentAt) {
			continue
		}
		g.pinned = &f.Peer
		if signal, err := g.steps(ctx, received, r.Path, &reading{env: r.Unverified, fresh: true}); !absent(err) {
			return signal, err
		}
	}
	return nil, nil
}

// evidence looks a signal up under the peer's present key, then its former ones.
// It returns nil if none will do. Nothing may be signed on top of the result.
func (g gate) evidence(ctx context.Context, peer did.DID, find func(gate) (*Signal, error)) (*Signal, error) {
	if signal, err := find(g); !absent(err) {
		return signal, err
	}
	former, err := g.trust.Former(ctx, peer)
	for _, f := range former {
		g.pinned = &f.Peer
		if signal, err := find(g); !absent(err) {
			return signal, err
		}
	}
	return nil, err
}

func (l *ledger) note(s *Signal) {
	if s.Kind() == envelope.KindExit {
		l.exits[s.Peer()] = append(l.exits[s.Peer()], s)
		return
	}
	signature, ok := s.env.CoSignature()
	proposal := signalKey{s.From(), s.To(), s.ID()}
	switch {
	case ok && s.decision() == envelope.Accept:
		proposal = signalKey{s.To(), s.From(), s.Refs().ProposalID}
		if first, ok := l.accepted[proposal]; !ok || s.SentAt().Before(first) {
			l.accepted[proposal] = s.SentAt()
		}
	case envelope.FinalTerms(s.body) != nil:
		l.proposed[proposal] = s.SentAt()
	default:
		return
	}
	key := coSignature{s.From(), signature.Signature}
	l.carriers[key] = append(l.carriers[key], carrier{proposal, s.SentAt()})
}

// carrierOf returns the signal that carried a co-signature, if it is on file.
func (l *ledger) carrierOf(s agreement.Signature) (carrier, bool) {
	carriers := l.carriers[coSignature{s.Participant, s.Signature}]
	// Terms that were proposed twice have the same signature both times.
	accepted := slices.DeleteFunc(slices.Clone(carriers), func(c carrier) bool {
		_, ok := l.accepted[c.proposal]
		return !ok
	})
	if len(accepted) > 0 {
		carriers = accepted
	}
	if len(carriers) == 0 {
		return carrier{}, false
	}
	return slices.MinFunc(carriers, func(a, b carrier) int { return a.sentAt.Compare(b.sentAt) }), true
}

// signedAt returns when the co-signature s was sent; other is the one beside it.
// The file's own date is not signed, so it is used only if the signals are gone.
func (l *ledger) signedAt(s, other agreement.Signature) time.Time {
	if c, ok := l.carrierOf(s); ok {
		return c.sentAt
	}
	// A signer can put a second, different signature in the file, to shed its date.
	if c, ok := l.carrierOf(other); ok {
		dates := l.accepted
		if c.proposal.from == s.Participant {
			dates = l.proposed
		}
		if t, ok := dates[c.proposal]; ok {
			return t
		}
	}
	t, _ := record.ParseTime(s.SignedAt)
	return t
}

// closer returns the earliest exit that covers the terms and whose sender had
// co-signed them by then, or nil.
func (l *ledger) closer(peer did.DID, terms *agreement.Terms, weSigned, theySigned time.Time) *Signal {
	var first *Signal
	for _, s := range l.exits[peer] {
		signed := theySigned
		if s.Ours() {
			signed = weSigned
		}
		if exit, _ := s.body.(envelope.Exit); exit.Covers(terms) && !s.SentAt().Before(signed) && (first == nil || s.before(first)) {
			first = s
		}
	}
	return first
}
