package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// This file reads a clone's files into the model's sets, with none of the library's code.

// A record is a signal, or an agreement's file.
type record struct {
	terms          `yaml:",inline"`
	Signatures     []block
	From, To, Kind string
	SentAt         string `yaml:"sentAt"`
	Signature      block
	Refs           struct {
		ProposalID string `yaml:"proposalId"`
		InReplyTo  string `yaml:"inReplyTo"`
	}
	Body struct {
		Decision, Target, Title string
		Approvals               []carriedApproval
		TargetType              string `yaml:"targetType"`
		Closes                  *[]string
		Agreement               *terms
		AgreementSignature      block  `yaml:"agreementSignature"`
		TermsDigest             string `yaml:"termsDigest"`
		Signatures              []block
		Signals                 []string
	}
}

// A block is a signature, alone or as an entry in a list.
type block struct {
	Participant, Signature string
	KeyID                  string `yaml:"verificationKeyId"`
}

// A carriedApproval is an approval as a signal labels it.
type carriedApproval struct {
	Act, Digest, Signature string
	KeyID                  string `yaml:"verificationKeyId"`
}

func (r *record) String() string {
	b := r.Body
	about := fmt.Sprint(b.Decision, b.Target, " ", r.Refs.ProposalID)
	if t := b.Agreement; t != nil {
		about = fmt.Sprintf("%s %.4s amends %s %.4s without %v among %d",
			t.ID, t.digest, t.Amends.ID, t.Amends.Digest, t.Amends.Without, len(t.Participants))
	}
	if b.Closes != nil {
		about += fmt.Sprintf(" closes %.4s", *b.Closes)
	}
	return fmt.Sprintf("[%s %s from %s at %s: %s%.4s, %d signatures, %d enclosed, %d approvals]",
		r.Kind, r.ID, r.From, r.SentAt, about, b.TermsDigest,
		len(b.Signatures)+len(r.Signatures), len(b.Signals), len(b.Approvals))
}

// read parses a file, and remembers the result. It returns an empty record for junk.
func (w *world) read(data []byte) *record {
	r := w.parsed[string(data)]
	if r != nil {
		return r
	}
	r = &record{}
	if yaml.Unmarshal(data, r) != nil {
		r = &record{}
	}
	if r.Body.Agreement != nil {
		r.Body.Agreement.digest = w.signatures[r.Body.AgreementSignature.Signature].digest
	} else if len(r.Signatures) > 0 {
		r.digest = w.signatures[r.Signatures[0].Signature].digest
	}
	w.parsed[string(data)] = r
	return r
}

func (w *world) termsOf(proposal *record) *terms { return proposal.Body.Agreement }

func (w *world) records(c *clone, folder string) (all []*record) {
	for _, rec := range testutil.Collect(w.t, c.opts.Store.List(ctx, folder, 1<<20)) {
		all = append(all, w.read(rec.Data))
	}
	return all
}

func date(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

// A reader fills in the model of one clone.
type reader struct {
	*model
	w       *world
	c       *clone
	signals []*record
	// approvals has those that the clone holds for the signatures in a list.
	approvals []carriedApproval
}

// known returns what a signature is, unless the clone has not followed its key.
func (r reader) known(b block) *signature {
	if s := r.w.signatures[b.Signature]; s != nil && r.c.knows[s.key] {
		return s
	}
	return nil
}

func (w *world) modelOf(c *clone) *model {
	r := reader{model: newModel(c.DID().String()), w: w, c: c}
	r.signals = append(w.records(c, "flyway/inbox"), w.records(c, "flyway/outbox")...)
	r.signals = slices.DeleteFunc(r.signals, func(s *record) bool {
		return r.known(s.Signature) == nil || s.Body.Signatures == nil && !w.isApproved(s)
	})
	for _, s := range r.signals {
		r.approvals = append(r.approvals, s.Body.Approvals...)
	}
	for _, file := range testutil.Collect(w.t, c.opts.Store.List(ctx, "flyway/approvals", 1<<20)) {
		given := w.approvals[string(file.Data)]
		r.approvals = append(r.approvals, carriedApproval{string(given.Act), given.Digest, string(file.Data), given.KeyID})
	}
	files := slices.DeleteFunc(w.records(c, "flyway/agreements"), func(f *record) bool { return f.digest == "" })
	for _, f := range files {
		r.terms[f.digest] = &f.terms
		r.readList(f.digest, f.Signatures)
	}
	for _, s := range r.signals {
		if t := s.Body.Agreement; t != nil {
			r.terms[t.digest] = t
		}
	}
	for _, s := range r.signals {
		r.readSignal(s)
	}
	return r.model
}

func (r reader) readSignal(s *record) {
	dubious := r.known(s.Signature).dubious()
	switch s.Kind {
	case "proposal":
		if s.Body.Agreement == nil {
			return
		}
		made := offer{s.From, s.To, s.Body.Agreement.digest}
		r.offers[made] = append(r.offers[made], date(s.SentAt))
		if r.w.isApproved(s) {
			r.readCoSignature(s, dubious)
		}
		r.readList(s.Body.Agreement.digest, s.Body.Signatures)
	case "respond":
		subject := r.proposal(s.To, s.From, s.Refs.ProposalID)
		if subject == nil || date(s.SentAt).Before(date(subject.SentAt)) {
			return
		}
		dubious = dubious || r.known(subject.Signature).dubious()
		switch s.Body.Decision {
		case "accept":
			r.readCoSignature(s, dubious)
		case "exit":
			r.end(subject.Body.Agreement.digest, dubious)
			r.readCloses(s, dubious)
		}
	case "exit":
		r.readCloses(s, dubious)
		subject := r.proposal(s.From, s.To, s.Refs.InReplyTo)
		if subject != nil && s.Body.Target == "signal:"+subject.ID {
			r.end(subject.Body.Agreement.digest, dubious || r.known(subject.Signature).dubious())
		}
		r.exits = append(r.exits, exit{
			from: s.From, to: s.To, kind: s.Body.TargetType, target: s.Body.Target,
			at: date(s.SentAt), hasCloses: s.Body.Closes != nil, dubious: dubious,
		})
	case "notice":
		r.readNotice(s)
	}
}

// proposal returns a final proposal that is on file, or nil.
func (r reader) proposal(from, to, id string) *record {
	for _, s := range r.signals {
		if s.From == from && s.To == to && s.ID == id && s.Body.Agreement != nil {
			return s
		}
	}
	return nil
}

func (r reader) end(digest string, dubious bool) {
	r.ended[digest] = true
	r.dubious[digest] = r.dubious[digest] || dubious
}

func (r reader) readCoSignature(s *record, dubious bool) {
	made := r.known(s.Body.AgreementSignature)
	r.signed[act{s.From, made.digest}] = true
	r.dates[act{s.From, made.digest}] = append(r.dates[act{s.From, made.digest}], date(s.SentAt))
	if s.From == r.us {
		r.told[act{s.To, made.digest}], r.told[act{s.From, made.digest}] = true, true
	}
	r.dubious[made.digest] = r.dubious[made.digest] || dubious || made.dubious()
}

// readList counts a list of signatures, unless the clone lacks the key or the approvals of any of them.
func (r reader) readList(digest string, list []block) {
	for _, b := range list {
		r.dubious[digest] = r.dubious[digest] || r.w.signatures[b.Signature].dubious()
	}
	if slices.ContainsFunc(list, func(b block) bool { return r.known(b) == nil || !r.w.approves(r.approvals, b) }) {
		return
	}
	for _, b := range list {
		r.signed[act{b.Participant, digest}], r.listed[act{b.Participant, digest}] = true, true
	}
	r.gathered[digest] = r.gathered[digest] || len(list) == len(r.terms[digest].Participants)
}

func (r reader) readCloses(s *record, dubious bool) {
	if s.Body.Closes == nil {
		return
	}
	for _, digest := range *s.Body.Closes {
		r.readEnding(s, digest, dubious)
	}
}

func (r reader) readEnding(e *record, digest string, dubious bool) {
	r.left[act{e.From, digest}] = true
	if e.Kind == "respond" || strings.HasPrefix(e.Body.Target, "agreement:") || e.Body.Target == "signal:"+e.Refs.InReplyTo {
		r.leftOpenly[act{e.From, digest}] = true
	}
	r.dubious[digest] = r.dubious[digest] || dubious
}

// readNotice counts a complete list of signatures, and each enclosed ending of the terms.
func (r reader) readNotice(s *record) {
	digest := s.Body.TermsDigest
	t := r.terms[digest]
	if t == nil {
		return
	}
	if len(s.Body.Signatures) == len(t.Participants) {
		r.readList(digest, s.Body.Signatures)
	}
	for _, text := range s.Body.Signals {
		e := r.w.read([]byte(text))
		ends := e.Kind == "exit" || e.Body.Decision == "exit"
		listsTerms := e.Body.Closes != nil && slices.Contains(*e.Body.Closes, digest)
		if made := r.known(e.Signature); made != nil && ends && listsTerms {
			r.readEnding(e, digest, made.dubious())
		}
	}
}
