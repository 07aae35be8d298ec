package simulator

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A signature is noted as it is made, so that the model needs no cryptography.
type signature struct {
	by  *party
	key string
	// digest is that of what was signed: for a co-signature, the terms digest.
	digest string
	// forged is whether only a thief, or a copy with an ended key, has made it.
	forged bool
	// unvouched is whether its key was replaced in a copy that had not sent it.
	unvouched bool
}

// dubious reports whether parties may rightly differ on what the signature is worth.
func (s *signature) dubious() bool { return s.forged || s.unvouched }

// A notingSigner notes each signature that a clone makes in the world's list.
type notingSigner struct {
	sign.Signer
	w *world
	c *clone
}

func (s notingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	raw, err := s.Signer.Sign(ctx, message)
	_, signed, _ := bytes.Cut(message, []byte{0})
	made := &signature{by: s.c.owner, key: string(s.Public()), digest: digestOf(signed), forged: s.c.forges}
	made.unvouched = s.w.replaced[made.key]
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	text := base64.RawURLEncoding.EncodeToString(raw)
	if before := s.w.signatures[text]; before == nil {
		s.w.signatures[text] = made
	} else if !made.forged && before.forged {
		// The owner has now signed what a thief had, and some may still have it as the thief's.
		before.forged, before.unvouched = false, true
	}
	return raw, err
}

func digestOf(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (w *world) signerOf(c *clone, key sign.Key) sign.Signer {
	w.mu.Lock()
	defer w.mu.Unlock()
	return notingSigner{w.keys[string(key.Public)], w, c}
}

func (w *world) newKey() sign.Signer {
	key := testutil.Signer(fmt.Sprint("simulated ", len(w.keys)))
	w.keys[string(key.Public())] = key
	return key
}

func (w *world) recognizes(c *clone, peer *party) bool {
	_, err := must(c.Peers().Load(ctx)).Peer(ctx, peer.did)
	return err == nil
}

func (w *world) recognizesAll(c *clone) bool {
	return !slices.ContainsFunc(w.others(c.owner), func(peer *party) bool { return !w.recognizes(c, peer) })
}

// recognize has c take the identity that another clone publishes, with no force.
func (w *world) recognize(c, peer *clone) {
	id := must(peer.Identity(ctx))
	must(c.Recognize(ctx, id, &flyway.RecognizeOptions{Since: longAgo}))
	for _, entry := range id.History() {
		c.knows[string(must(base64.RawURLEncoding.DecodeString(entry.PublicKey)))] = true
	}
	c.changed = true
}

// follow has one party catch up with another's keys. A twin waits for the merge.
func (w *world) follow() {
	p := pick(w, w.parties)
	for _, peer := range w.others(p) {
		if peer.thief == nil && w.recognizes(p.main, peer) {
			w.t.Logf("%v follows %v", p, peer)
			w.recognize(p.main, peer.main)
		}
	}
}

func (w *world) everyoneFollows(p *party) {
	for _, peer := range w.others(p) {
		if w.recognizes(peer.main, p) {
			w.recognize(peer.main, p.main)
		}
	}
}

// changeKey replaces a clone's key. The new key vouches only for what is in this clone's
// outbox, so the party's other signatures are marked as unvouched.
func (w *world) changeKey(c *clone, opts flyway.RotateOptions) {
	old := string(must(c.Identity(ctx)).Key().Public)
	opts.Next = w.newKey()
	must(c.Rotate(ctx, &opts))
	c.knows[string(opts.Next.Public())] = true
	c.changed = true
	w.replaced[old] = true
	sent := map[string]bool{}
	for _, r := range w.records(c, "flyway/outbox") {
		sent[r.Signature.Signature] = true
		sent[r.Body.AgreementSignature.Signature] = true
	}
	for text, s := range w.signatures {
		if s.by == c.owner && (!sent[text] || len(opts.Disown) > 0) {
			s.unvouched = true
		}
	}
}

// rotate changes a party's key, and keeps a copy with the old one for useEndedKey.
func (w *world) rotate() {
	p := pick(w, w.parties)
	if p.thief != nil {
		return
	}
	w.t.Logf("%v rotates", p)
	old := w.copyOf(p.main)
	old.forges = true
	p.retired = append(p.retired, old)
	w.changeKey(p.main, flyway.RotateOptions{})
	if w.chance(1, 2) {
		w.everyoneFollows(p)
	}
}

// forge has a thief's copy, or one with an ended key, read its mail and sign something.
func (w *world) forge(c *clone) {
	for _, l := range w.inFlight {
		if l.to == c.DID() {
			w.offer(c, l)
		}
	}
	pick(w, []func(*clone){w.propose, w.proposeWithout, w.acceptAll, w.acceptAll, w.leave, w.withdraw})(c)
}

// steal gives a thief a copy of an honest party's records and key, and has it sign something.
func (w *world) steal() {
	p := pick(w, w.honest())
	if p.thief == nil {
		w.t.Logf("%v's key is stolen", p)
		w.everyoneFollows(p)
		p.thief = w.copyOf(p.main)
		p.thief.forges = true
	}
	victim := pick(w, w.others(p))
	if w.chance(1, 5) && w.recognizes(victim.main, p) {
		w.t.Logf("the thief rotates, and %v follows", victim)
		w.changeKey(p.thief, flyway.RotateOptions{})
		w.recognize(victim.main, p.thief)
	}
	w.forge(p.thief)
}

// declareTheft has an owner declare the theft, with the recovery key.
func (w *world) declareTheft(p *party) {
	if p.thief == nil {
		return
	}
	w.merge(p)
	w.t.Logf("%v declares the theft", p)
	w.changeKey(p.main, flyway.RotateOptions{Recovery: p.recovery, Stolen: true})
	w.everyoneFollows(p)
	w.changeKey(p.thief, flyway.RotateOptions{})
	for _, peer := range w.others(p) {
		if !w.recognizes(peer.main, p) {
			continue
		}
		_, _ = peer.main.Recognize(ctx, must(p.thief.Identity(ctx)), nil) // refused, or taken for a stale copy
		pinned := must(must(peer.main.Peers().Load(ctx)).Peer(ctx, p.did))
		if !pinned.Key.Equal(must(p.main.Identity(ctx)).Key()) {
			w.t.Fatalf("the thief took %v back from its owner", p)
		}
	}
	p.retired = append(p.retired, p.thief)
	p.thief = nil
	w.reached["a declared theft"] = true
}

// useEndedKey signs with a key that everyone knows to have ended.
func (w *world) useEndedKey() {
	p := pick(w, w.honest())
	if len(p.retired) == 0 || p.thief != nil {
		return
	}
	for _, peer := range w.others(p) {
		if peer.twin != nil || !w.recognizes(peer.main, p) {
			return
		}
	}
	w.everyoneFollows(p)
	before := maps.Clone(w.signatures)
	w.forge(pick(w, p.retired))
	for _, l := range w.posted {
		if before[w.read(l.data).Signature.Signature] == nil && w.offer(w.party(l.to).main, l) {
			w.t.Fatalf("an ended key signed %v, and it was taken", w.read(l.data))
		}
	}
}

// toggleRecognition has a party unrecognize a peer, which must change no state, or recognize it again.
func (w *world) toggleRecognition() {
	p := pick(w, w.parties)
	c, peer := pick(w, p.clones()), pick(w, w.others(p))
	if !w.recognizes(c, peer) {
		if peer.thief == nil && p.twin == nil {
			w.t.Logf("%v recognizes %v again", c, peer)
			w.recognize(c, peer.main)
		}
		return
	}
	w.t.Logf("%v unrecognizes %v", c, peer)
	before := w.states(c)
	must(c.Unrecognize(ctx, peer.did, ""))
	if after := w.states(c); !maps.Equal(before, after) {
		w.t.Fatalf("unrecognizing took %v from %v to %v", c, before, after)
	}
}
