package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A RotateRequest is the input of [Session.Rotate]. The first five fields are as in
// [flyway.RotateOptions].
type RotateRequest struct {
	Stolen bool
	Lost   bool
	Disown []string
	DryRun bool
	People *people.Rule
	// RecoveryKeyFile, if set, holds the recovery key that endorses the change.
	RecoveryKeyFile string
	// NewKeyFile, if set, holds the new key, or is where to make it.
	NewKeyFile string
}

// A RotateReport tells of a change of our key.
type RotateReport struct {
	*peers.Rotation
	DryRun bool `json:"dryRun,omitempty"`
}

// Rotate replaces our key.
func (s *Session) Rotate(ctx context.Context, req RotateRequest) (*RotateReport, error) {
	if len(req.Disown) > 0 && !req.Stolen {
		return nil, Usagef("--disown needs --stolen")
	}
	if IsStdout(req.NewKeyFile) {
		return nil, Usagef("--new-key-file cannot be %q: name the file that will keep the new key", req.NewKeyFile)
	}
	opts := &flyway.RotateOptions{
		Stolen: req.Stolen, Lost: req.Lost, Disown: req.Disown, DryRun: req.DryRun, People: req.People,
	}
	var err error
	if opts.Recovery, err = s.w.ReadKey(req.RecoveryKeyFile); err != nil {
		return nil, err
	}
	if opts.Next, err = s.nextKey(req); err != nil {
		return nil, err
	}
	rotation, err := s.m.Rotate(ctx, opts)
	if err != nil {
		return nil, keyFileError{err, keyFiles{NewKeyFile: req.NewKeyFile}}
	}
	return &RotateReport{rotation, req.DryRun}, nil
}

// nextKey returns the key in the request's NewKeyFile, and makes that file if it is
// missing. It returns nil if no file is named, or if a dry run would have to make it.
func (s *Session) nextKey(req RotateRequest) (sign.Signer, error) {
	if req.NewKeyFile == "" {
		return nil, nil
	}
	file := s.w.Path(req.NewKeyFile)
	if err := s.w.checkKeyPlace(file); err != nil {
		return nil, err
	}
	key, err := s.m.NextKey(file)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return key, err
	case req.DryRun:
		return nil, nil
	}
	return s.m.CreateKey(file)
}

// AllWarnings implements [Warner].
func (r *RotateReport) AllWarnings() (all []string) {
	for _, id := range r.NotOnFile {
		all = append(all, fmt.Sprintf("nothing of yours on file has the id %q, so it is not vouched for. "+
			"If you mistyped it, look for what you meant in the list, and rotate with --stolen --disown for that.", id))
	}
	stolen := r.Entry.StolenSince != ""
	unusedRecoveryKey := r.Entry.Recovery != "" && r.Entry.EndorsedBy != "recovery"
	if stolen && unusedRecoveryKey {
		all = append(all, "your key history commits to the recovery key "+r.Entry.Recovery+
			", which can undo this change. If you did not make it, the thief did: publish nothing, "+
			"restore .well-known/ and flyway/ from a commit before it, "+
			"put back the old key, which is kept beside flyway/keys/source.key, and rotate again.")
	}
	return all
}

// A RecoveryRequest is the input of [Session.MakeRecoveryKey].
type RecoveryRequest struct {
	// Out is the file to make.
	Out string
	// CurrentFile holds the recovery key that the new one replaces, if there is one.
	CurrentFile string
}

// A RecoveryReport has the entry of our key history that commits to the key in File.
type RecoveryReport struct {
	Entry *peers.KeyEntry `json:"entry"`
	File  string          `json:"file"`
}

// MakeRecoveryKey makes a recovery key, and commits to it.
func (s *Session) MakeRecoveryKey(ctx context.Context, req RecoveryRequest) (*RecoveryReport, error) {
	if IsStdout(req.Out) {
		return nil, Usagef("--out cannot be %q: name the file that will keep the recovery key", req.Out)
	}
	current, err := s.w.ReadKey(req.CurrentFile)
	if err != nil {
		return nil, err
	}
	file := s.w.Path(req.Out)
	if err := s.w.checkKeyPlace(file); err != nil {
		return nil, err
	}
	entry, err := s.m.MakeRecoveryKey(ctx, file, current)
	if err != nil {
		return nil, keyFileError{err, keyFiles{RecoveryKeyFile: file}}
	}
	return &RecoveryReport{entry, file}, nil
}

// checkKeyPlace refuses a key file among another murmuration's records. The library guards our own.
func (w *Workspace) checkKeyPlace(file string) error {
	folder, err := filepath.EvalSymlinks(filepath.Dir(file))
	ours, _ := filepath.EvalSymlinks(w.Path("."))
	inside, _ := filepath.Rel(ours, folder)
	if err == nil && !filepath.IsLocal(inside) && w.AmongRecords(folder) {
		return outsideError{fmt.Errorf("%s is among a murmuration's keys and records; name another file", file)}
	}
	return nil
}

// A VouchReport tells what was vouched for.
type VouchReport struct {
	*peers.Vouching
	DryRun bool `json:"dryRun,omitempty"`
}

// Vouch vouches for what an ended key of ours signed.
func (s *Session) Vouch(ctx context.Context, req flyway.VouchOptions) (*VouchReport, error) {
	vouching, err := s.m.Vouch(ctx, &req)
	if err != nil {
		return nil, err
	}
	return &VouchReport{vouching, req.DryRun}, nil
}

// A KeysReport has one murmuration's key history.
type KeysReport struct {
	DID     flyway.DID       `json:"did"`
	Entries []peers.KeyEntry `json:"entries"`
	// HasKey is whether this clone can sign. It is nil for a peer's history.
	HasKey *bool `json:"hasKey,omitempty"`

	warnings []string
}

// AllWarnings says why our key file could not be read, if it could not.
func (r *KeysReport) AllWarnings() []string { return r.warnings }

// OurKeys returns our key history.
func (s *Session) OurKeys(ctx context.Context) (*KeysReport, error) { return s.keysOf(ctx, s.m.DID()) }

// PeerKeys returns a peer's key history, as far as we follow it.
func (s *Session) PeerKeys(ctx context.Context, peer string) (*KeysReport, error) {
	ref, err := s.knownPeer(ctx, peer)
	if err != nil {
		return nil, err
	}
	return s.keysOf(ctx, ref.did)
}

func (s *Session) keysOf(ctx context.Context, id flyway.DID) (_ *KeysReport, err error) {
	r := &KeysReport{DID: id}
	if id == s.m.DID() {
		hasKey, err := s.m.HasKey(ctx)
		if err != nil {
			r.warnings = []string{err.Error()}
		}
		r.HasKey = &hasKey
	}
	r.Entries, err = s.m.KeyHistory(ctx, id)
	return r, err
}
