// Package offer holds what the git and github transports share: how a branch that
// offers signals is named, and the rules by which its recipient judges it. The
// rules are the same whether the commits are read through GitHub's API or through git.
package offer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A Problem is a rule that a change breaks.
type Problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// A FileResult is the verdict on one file that a change touches.
type FileResult struct {
	Path  string `json:"path"`
	Valid bool   `json:"valid"`
	// Code is empty if the file is valid. Otherwise it is an [inbox.Code], or
	// "not-added", "not-a-signal", "not-an-approval", "not-regular", "case-collision" or "conflict".
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail,omitempty"`
	// ApprovedBy is set if the file is a valid approval, and names who gave it.
	ApprovedBy string `json:"approvedBy,omitempty"`
	// From and Kind are set if the file is a valid signal.
	From string `json:"from,omitempty"`
	Kind string `json:"kind,omitempty"`
	// Refusal is set if the gate refused the file.
	Refusal *inbox.Refusal `json:"-"`
}

// Valid reports whether a change with these findings only adds valid signals.
func Valid(problems []Problem, files []FileResult) bool {
	refused := func(f FileResult) bool { return !f.Valid }
	return len(problems) == 0 && !slices.ContainsFunc(files, refused)
}

// CheckCount refuses a change that touches no file, or too many. The caller must
// then read none of its files.
func CheckCount(files int) *Problem {
	switch {
	case files == 0:
		return &Problem{"no-files", "it adds no signal"}
	case files > limits.PullFiles:
		return &Problem{"too-many-files", fmt.Sprintf("it changes more than %d files; split it", limits.PullFiles)}
	default:
		return nil
	}
}

// CheckHistory refuses a change that could have several merge bases. A diff shows
// the changes from only one of them, while a merge uses them all.
//
// merges is whether any commit of the change has other than one parent. behind is
// whether the branch called base has commits that the change lacks.
func CheckHistory(merges, behind bool, base string) *Problem {
	if !merges || !behind {
		return nil
	}
	return &Problem{"merge-commits", "it has merge commits and is behind " + base +
		", so merging could change files that are not listed; update or rebase the branch"}
}

// A Review judges the files that the commit Head would bring to the commit Base.
type Review struct {
	Objects Objects
	// VerifyAt is the gate: see [inbox.Box.VerifyAt].
	VerifyAt   func(ctx context.Context, path string, data []byte) (*inbox.Signal, error)
	Base, Head string

	// The trees read so far, by hash.
	baseFolders, headFolders map[string]folder
	// passed has the paths of the signals that have passed, also in earlier heads, by their lower case.
	passed map[string]string
	// identity is that of the base, once it is read.
	identity *peers.Identity
}

// Next moves the review on to another head, and returns it. What it has read of the base is kept.
func (r *Review) Next(head string) *Review {
	r.Head, r.headFolders = head, nil
	return r
}

// plainFile is git's mode for a file that is no symlink, submodule or executable.
const plainFile = "100644"

// inboxIgnore is written with the first signal that a clone receives, so a person who
// commits the inbox commits it too.
const inboxIgnore = string(layout.Inbox) + "/.gitignore"

var notASignal = Problem{"not-a-signal", "a signal is named flyway/inbox/<sender>/<id>.yaml"}

// Added is the only status that a file of a delivery may have.
const Added = "added"

// IsSignal reports whether a path is one that a signal could have.
func IsSignal(name string) bool {
	inInbox := strings.HasPrefix(name, string(layout.Inbox)+"/")
	hidden := strings.HasPrefix(path.Base(name), ".")
	return inInbox && path.Ext(name) == ".yaml" && !hidden
}

// CheckEntry applies the rules that need no content: the file is new, is named as
// a signal is, takes nothing's place, and is a plain file. The inbox's .gitignore
// passes too, if it is as flyway writes it. It returns the file's entry, or the rule that
// it breaks.
func (r *Review) CheckEntry(ctx context.Context, name, status string) (Entry, *Problem, error) {
	if status != Added {
		return Entry{}, &Problem{"not-added", "the file is " + status + ", and a delivery only adds files"}, nil
	}
	if !IsSignal(name) && name != inboxIgnore {
		return Entry{}, new(notASignal), nil
	}
	if other, passed := r.passed[strings.ToLower(name)]; passed && other != name {
		return Entry{}, caseCollision(name), nil
	}
	file, problem, err := r.locate(ctx, name)
	if err != nil || problem != nil {
		return Entry{}, problem, err
	}
	if file.Mode != plainFile {
		detail := "its mode is " + file.Mode + ": a signal is not a symlink, a submodule or an executable"
		return Entry{}, &Problem{"not-regular", detail}, nil
	}
	if name == inboxIgnore {
		if data, err := r.Objects.Blob(ctx, file, limits.Record); err != nil && !errors.Is(err, ErrTooLarge) {
			return Entry{}, nil, err
		} else if string(data) != layout.TakeRecords {
			return Entry{}, new(notASignal), nil
		}
	}
	return file, nil, nil
}

// Judge applies [Review.CheckEntry] and then the gate. If the file is a valid signal, it
// also returns its bytes. It passes an added approval of one of our people too.
// An error means that there is no verdict.
func (r *Review) Judge(ctx context.Context, name, status string) (FileResult, []byte, error) {
	refuse := func(code, detail string) (FileResult, []byte, error) {
		return FileResult{Path: name, Code: code, Detail: detail}, nil, nil
	}
	if status == Added && strings.HasPrefix(name, layout.Approvals+"/") {
		result, err := r.judgeApproval(ctx, name)
		return result, nil, err
	}
	file, problem, err := r.CheckEntry(ctx, name, status)
	if err != nil {
		return FileResult{}, nil, err
	}
	if problem != nil {
		return refuse(problem.Code, problem.Detail)
	}
	if name == inboxIgnore {
		return FileResult{Path: name, Valid: true}, nil, nil
	}
	data, err := r.Objects.Blob(ctx, file, limits.Record)
	if errors.Is(err, ErrTooLarge) {
		return refuse(string(inbox.ErrTooLarge), fmt.Sprintf("the file is over the limit of %d bytes", limits.Record))
	}
	if err != nil {
		return FileResult{}, nil, err
	}
	signal, err := r.VerifyAt(ctx, name, data)
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return FileResult{Path: name, Code: string(refusal.Code), Detail: refusal.Detail, Refusal: refusal}, nil, nil
	}
	if errors.Is(err, inbox.ErrConflict) {
		return refuse("conflict", inbox.ErrConflict.Error())
	}
	if err != nil {
		return FileResult{}, nil, fmt.Errorf("judging %s: %w", record.Quote(name), err)
	}
	if r.passed == nil {
		r.passed = map[string]string{}
	}
	r.passed[strings.ToLower(name)] = name
	result := FileResult{Path: name, Valid: true}
	if signal != nil {
		result.From, result.Kind = signal.From().String(), string(signal.Kind())
	}
	return result, data, nil
}
