package inbox

import (
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A story is where some records stand, with those among them that do not verify.
type story struct {
	*thread.Story
	faulty   []fault
	badFiles []judgedFile

	notices []unreadNotice
	lists   map[string]*judgedList // by terms digest
	// onList and onEnding see each list of signatures, and each enclosed ending. The
	// story itself keeps only the best of them.
	onList   func(*gate.File)
	onEnding func(*gate.Signal)
}

// A fault is a signal's file that needs attention. Only the agenda collects them.
type fault struct {
	path, code string
	peer       did.DID // as the file claims, if it parses
}

// story puts the selected records through the gate, and works out where they
// stand. also adds signals that the caller has verified; nil ones are passed over.
func (v view) story(ctx context.Context, sel selection, also ...*gate.Signal) (*story, error) {
	s, err := v.gather(ctx, sel)
	if err != nil {
		return nil, err
	}
	for _, signal := range also {
		if signal != nil {
			s.Add(signal)
		}
	}
	return s, v.finish(ctx, s)
}

func (v view) gather(ctx context.Context, sel selection) (*story, error) {
	from, err := v.sources(ctx, sel)
	if err != nil {
		return nil, err
	}
	var faulty []fault
	s, err := v.tell(ctx, from, func(j judged) {
		if j.Refusal != nil && !sel.agendaTo.IsZero() && v.result(j.side, j.path, j.Verdict).Faulty() {
			f := fault{path: j.path, code: j.Refusal.Code}
			if j.Env != nil {
				f.peer = j.side.Peer(j.Env.Header().From, j.Env.Header().To)
			}
			faulty = append(faulty, f)
		}
	})
	if err != nil {
		return nil, err
	}
	s.faulty = faulty
	return s, nil
}

// tell judges records into a story, and shows each signal's verdict to see.
func (v view) tell(ctx context.Context, from sources, see func(judged)) (*story, error) {
	s := v.newStory()
	return s, v.readInto(ctx, s, from, see)
}

func (v view) newStory() *story {
	return &story{
		Story: thread.New(v.gate.Us, v.now()), lists: map[string]*judgedList{},
		onList: func(*gate.File) {}, onEnding: func(*gate.Signal) {},
	}
}

func (v view) readInto(ctx context.Context, s *story, from sources, see func(judged)) error {
	for _, side := range []layout.Side{layout.Inbox, layout.Outbox} {
		list := from.inbox
		if side == layout.Outbox {
			list = from.outbox
		}
		for j, err := range v.judgeAll(ctx, side, list) {
			if err == nil && j.Signal != nil {
				err = v.add(ctx, s, j.Signal)
			}
			if err != nil {
				return err
			}
			see(j)
		}
	}
	files, err := v.judgeFiles(ctx, from.agreements(ctx))
	for _, f := range files {
		if f.file == nil {
			s.badFiles = append(s.badFiles, f)
			s.AddRefused(f.fault)
		} else {
			s.AddFile(f.path, f.file)
			s.onList(f.file)
		}
	}
	return err
}

func (v view) add(ctx context.Context, s *story, signal *gate.Signal) error {
	s.Add(signal)
	s.noteNotice(signal)
	if signal.Env.Concludes() {
		return v.readConclusion(ctx, s, signal)
	}
	return nil
}

func (v view) finish(ctx context.Context, s *story) error {
	if err := v.readNotices(ctx, s); err != nil {
		return err
	}
	return s.Finish(ctx, v.gate.Keys, func(peer did.DID) (thread.Trust, error) {
		_, err := v.trust.Peer(ctx, peer)
		if errors.Is(err, peers.ErrUnrecognized) {
			former, err := v.trust.Former(ctx, peer)
			if len(former) > 0 {
				return thread.Withdrawn, err
			}
			return thread.Untrusted, err
		}
		if errors.Is(err, peers.ErrBadRecognition) {
			return thread.Untrusted, nil
		}
		return thread.Recognized, err
	})
}

// about selects one signal's thread.
func about(s *gate.Signal) selection { return selection{peer: s.Peer(), ids: []string{s.ID}} }
