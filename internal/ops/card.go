package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/cards"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A CardRequest is the input of [Session.Card].
type CardRequest struct {
	// URL is our git URL. If it is empty, we use the one that we know.
	URL string
	// AddTo, if set, is the directory's file.
	AddTo string
}

// A CardReport has our entry for a directory. The other fields are set if it went into one.
type CardReport struct {
	Entry   peers.Listing `json:"entry"`
	File    string        `json:"file,omitempty"`
	Changed bool          `json:"changed"`
	// Total counts the directory's entries, and Fingerprint is the directory's.
	Total       int      `json:"total,omitempty"`
	Fingerprint string   `json:"directoryFingerprint,omitempty"`
	Issues      []string `json:"issues,omitempty"`
}

// YAML returns the entry as an item to paste under "entries".
func (r *CardReport) YAML() []byte { return cards.YAML(r.Entry) }

// AllWarnings implements [Warner].
func (r *CardReport) AllWarnings() []string { return r.Issues }

// Card makes our entry for a directory, and may put it in one.
func (s *Session) Card(ctx context.Context, req CardRequest) (*CardReport, error) {
	if IsStdout(req.AddTo) || strings.Contains(req.AddTo, "://") {
		return nil, Usagef("--add-to takes a file on this machine; leave it out to print the entry")
	}
	self, err := s.m.Peers().Self(ctx)
	if err != nil {
		return nil, err
	}
	r := &CardReport{Entry: self.Listing()}
	if req.URL == "" {
		r.Entry.GitURL, err = s.ownGitURL(ctx)
	} else if r.Entry.GitURL, err = git.ParseURL(req.URL, s.w.Dir); err != nil {
		err = Usagef("--url takes the address that you would clone, or the path of a bare repository: %w", err)
	}
	if err != nil {
		return nil, err
	}
	if r.Entry.GitURL == "" && r.Entry.InboxURL == "" {
		return nil, errors.New("peers could not reach us: this is not the top of a clone with a usable origin, " +
			"and we have no inbox URL. Add --url <GIT-URL>, or first run: flyway init --inbox-url <URL>")
	}
	if req.AddTo == "" {
		return r, nil
	}
	r.File = s.w.Path(req.AddTo)
	if err := s.w.addCard(ctx, r); err != nil {
		return nil, outsideError{fmt.Errorf("cannot add our entry to %s: %w", r.File, err)}
	}
	return r, nil
}

// addCard puts a report's entry into its file, and fills in the rest of the report.
func (w *Workspace) addCard(ctx context.Context, r *CardReport) error {
	target, err := followLinks(r.File)
	if err != nil {
		return err
	}
	if w.AmongRecords(r.File) || w.AmongRecords(target) {
		return errors.New("it is among a murmuration's keys and records; name another file")
	}
	d, changed, err := cards.Add(ctx, r.Entry, target)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(d.Entries, func(l peers.Listing) bool { return l.DID == r.Entry.DID }) {
		return fmt.Errorf("it is there, but a mistake keeps it from being read: %s", strings.Join(d.Issues, "; "))
	}
	r.Changed, r.Total, r.Issues = changed, len(d.Entries), d.Issues
	r.Fingerprint, err = directoryFingerprint(d)
	return err
}
