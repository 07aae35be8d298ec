package simulator

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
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
	w.keyIDs[string(key.Public)] = key.ID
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
	w.settleRotation(c)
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

// A rotation is a change of key that a clone has asked for.
type rotation struct {
	opts flyway.RotateOptions
	old  string // the public key that it ends
	// draftID is set if people have to approve it.
	draftID string
	// retired, if set, is a copy that holds the old key.
	retired *clone
}

// changeKey replaces a clone's key, and reports whether that is done. Otherwise it waits as a draft.
func (w *world) changeKey(c *clone, opts flyway.RotateOptions) bool {
	done := w.done(c, w.askForKey(c, opts))
	w.noteKeys(c)
	return done
}

func (w *world) askForKey(c *clone, opts flyway.RotateOptions) error {
	w.settleRotation(c)
	opts.Next = w.newKey()
	c.rotation = &rotation{opts: opts, old: string(must(c.Identity(ctx)).Key().Public)}
	next := string(opts.Next.Public())
	if w.rules[next] = w.ruleOf(c); opts.People != nil {
		w.rules[next] = namesIn(opts.People)
	}
	if !c.forges {
		c.rotation.retired = w.copyOf(c)
		c.rotation.retired.forges = true
	}
	_, err := c.Rotate(ctx, &opts)
	if drafted, ok := errors.AsType[*flyway.DraftError](err); ok {
		c.rotation.draftID = drafted.Draft.ID
	} else {
		testutil.Check(w.t, err)
	}
	return err
}

// noteKeys catches up with a call that may have changed a clone's keys. A new key vouches only for
// what is in this clone's outbox, so the party's other signatures are marked as unvouched.
func (w *world) noteKeys(c *clone) {
	p, r := c.owner, c.rotation
	if r == nil && p.nextRecovery == nil {
		return
	}
	id := must(c.Identity(ctx))
	if history := id.History(); p.recovery == nil && history[len(history)-1].Recovery != "" {
		p.recovery, p.nextRecovery = p.nextRecovery, nil
	}
	if r == nil || !r.opts.Next.Public().Equal(id.Key().Public) {
		return
	}
	opts := r.opts
	if r.retired != nil && !opts.Stolen {
		p.retired = append(p.retired, r.retired)
	}
	if opts.People != nil && w.rules[r.old] != nil {
		w.reached[fmt.Sprint("a change from a rule to one that requires ", opts.People.Required())] = true
	}
	c.knows[string(opts.Next.Public())] = true
	c.changed, c.rotation = true, nil
	w.replaced[r.old] = true
	sent := map[string]bool{}
	for _, r := range w.records(c, "flyway/outbox") {
		sent[r.Signature.Signature] = true
		if w.isApproved(r) {
			sent[r.Body.AgreementSignature.Signature] = true
		}
	}
	for text, s := range w.signatures {
		if s.by == c.owner && (!sent[text] || len(opts.Disown) > 0) {
			s.unvouched = true
		}
	}
}

func (w *world) rotate() {
	p := pick(w, w.parties)
	if p.thief == nil && p != w.older {
		w.t.Logf("%v rotates", p)
		w.replaceKey(p, flyway.RotateOptions{})
	}
}

// replaceKey changes a party's key, which its peers may be slow to follow.
func (w *world) replaceKey(p *party, opts flyway.RotateOptions) {
	if w.changeKey(p.main, opts) && w.chance(1, 2) {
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
		// Only a recovery key or a rule keeps a thief from taking the party for good.
		if p == w.older || w.keysMayChange(p) || p.recovery == nil && w.ruleOf(p.main) == nil {
			return
		}
		w.t.Logf("%v's key is stolen", p)
		w.everyoneFollows(p)
		p.thief = w.copyOf(p.main)
		p.thief.forges, p.wasRobbed = true, true
	}
	victim := pick(w, w.others(p))
	if w.chance(1, 5) && w.recognizes(victim.main, p) {
		w.t.Logf("the thief rotates, and %v follows", victim)
		w.changeKey(p.thief, flyway.RotateOptions{})
		w.recognize(victim.main, p.thief)
	}
	w.forge(p.thief)
}

// declareTheft has an owner declare the theft, with the recovery key or else with its people.
func (w *world) declareTheft(p *party) {
	if p.thief == nil {
		return
	}
	w.merge(p)
	w.promptly(func() {
		w.vouch(p)
		w.t.Logf("%v declares the theft", p)
		if !w.changeKey(p.main, flyway.RotateOptions{Recovery: p.recovery, Stolen: true}) {
			w.t.Fatalf("%v cannot declare the theft", p)
		}
	})
	w.everyoneFollows(p)
	w.changeKey(p.thief, flyway.RotateOptions{})
	for _, peer := range w.others(p) {
		if !w.recognizes(peer.main, p) {
			continue
		}
		w.settleRotation(peer.main)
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
	w.settleRotation(c)
	w.t.Logf("%v unrecognizes %v", c, peer)
	before := w.states(c)
	must(c.Unrecognize(ctx, peer.did, ""))
	if after := w.states(c); !maps.Equal(before, after) {
		w.t.Fatalf("unrecognizing took %v from %v to %v", c, before, after)
	}
}
