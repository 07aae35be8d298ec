// Package offer says what a branch that offers signals looks like: its name, and
// the rules by which its recipient judges it. The rules are the same whether the
// commits are read through GitHub's API or through git.
package offer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Problem is a fault of a change as a whole.
type Problem struct{ Code, Detail string }

// CheckCount judges how many files a change touches. After a problem, none of
// them is read.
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
// the changes from one of them, while a merge uses them all. merges is whether
// any of its commits has other than one parent.
func CheckHistory(merges, behind bool, base string) *Problem {
	if !merges || !behind {
		return nil
	}
	return &Problem{"merge-commits", "it has merge commits and is behind " + base +
		", so merging could change files that are not listed; update or rebase the branch"}
}

// A Gate judges a file that is about to be added.
type Gate interface {
	VerifyAt(ctx context.Context, path string, data []byte) (*inbox.Signal, error)
}

// A FileResult is the verdict on one file that a change touches.
type FileResult struct {
	Path         string
	Valid        bool
	Code, Detail string
	From, Kind   string
}

// A Review judges the files that the commit Head would bring to the commit Base.
type Review struct {
	Objects    Objects
	Gate       Gate
	Base, Head string

	folders map[string]folder
}

// Added is the only status that a file of a delivery may have.
const Added = "added"

// IsSignal reports whether a path is one that a signal could have.
func IsSignal(name string) bool {
	return strings.HasPrefix(name, string(layout.Inbox)+"/") && path.Ext(name) == ".yaml" && path.Base(name)[0] != '.'
}

// Place applies the rules that need no content: the file is new, is named as a
// signal is, is a plain file, and takes nothing's place. It returns the file's
// entry, or the rule that it breaks.
func (r *Review) Place(ctx context.Context, name, status string) (Entry, *Problem, error) {
	if status != Added {
		return Entry{}, &Problem{"not-added", "the file is " + status + ", and a delivery only adds files"}, nil
	}
	if !IsSignal(name) {
		return Entry{}, &Problem{"not-a-signal", "a signal is named flyway/inbox/<sender>/<id>.yaml"}, nil
	}
	file, fault, err := r.locate(ctx, name)
	if err == nil && fault == nil && file.Mode != "100644" {
		fault = &Problem{"not-regular", "its mode is " + file.Mode + ": a signal is not a symlink, a submodule or an executable"}
	}
	return file, fault, err
}

// Judge applies [Review.Place] and then the gate. The bytes are those of a valid
// file. An error means that there is no verdict.
func (r *Review) Judge(ctx context.Context, name, status string) (FileResult, []byte, error) {
	fail := func(code, detail string) (FileResult, []byte, error) {
		return FileResult{Path: name, Code: code, Detail: detail}, nil, nil
	}
	file, fault, err := r.Place(ctx, name, status)
	if err != nil {
		return FileResult{}, nil, err
	}
	if fault != nil {
		return fail(fault.Code, fault.Detail)
	}
	data, err := r.Objects.Blob(ctx, file, limits.Record)
	if errors.Is(err, ErrTooLarge) {
		return fail(string(inbox.ErrTooLarge), fmt.Sprintf("the file is over the limit of %d bytes", limits.Record))
	}
	if err != nil {
		return FileResult{}, nil, err
	}
	signal, err := r.Gate.VerifyAt(ctx, name, data)
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return fail(string(refusal.Code), refusal.Detail)
	}
	if errors.Is(err, inbox.ErrConflict) {
		return fail("conflict", inbox.ErrConflict.Error())
	}
	if err != nil {
		return FileResult{}, nil, fmt.Errorf("judging %s: %w", record.Quote(name), err)
	}
	result := FileResult{Path: name, Valid: true}
	if signal != nil {
		result.From, result.Kind = signal.From().String(), string(signal.Kind())
	}
	return result, data, nil
}
