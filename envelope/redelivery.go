package envelope

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Request asks a peer to deliver again what its sender has lost.
type Request struct {
	// Holds names the signals between the two that its sender still has, each by the first
	// eight characters of its digest.
	Holds []string
	// Since, if set, says that Holds and the request leave out whatever is dated earlier.
	Since time.Time
}

// A Redelivery answers the [Request] that it is in reply to.
type Redelivery struct {
	// Again has the ids of its sender's signals that the asker lacks. Each is delivered by itself.
	Again []string
	// Yours has the files of the asker's own signals that it lacks. The asker judges each.
	Yours [][]byte
	// Withheld has the ids of any more of those that are too large, or have no private way to go.
	Withheld []string
	// More is set if one answer could not hold everything.
	More bool
}

func (r *Request) tree() jsonv.Object {
	// One text costs a reader far less than a list of that length would.
	tree := jsonv.Texts("holds", strings.Join(r.Holds, ""))
	if !r.Since.IsZero() {
		tree = tree.With("since", record.FormatTime(r.Since))
	}
	return tree
}

func readRequest(tree jsonv.Object) *Request {
	r := &Request{}
	for rest := tree.Text("holds"); len(rest) >= limits.ShortDigest; rest = rest[limits.ShortDigest:] {
		r.Holds = append(r.Holds, rest[:limits.ShortDigest])
	}
	r.Since, _ = record.ParseTime(tree.Text("since"))
	return r
}

func (r *Redelivery) tree() jsonv.Object {
	// As base64, a file's size in the notice does not depend on what YAML makes of its text.
	var files []string
	for _, file := range r.Yours {
		files = append(files, base64.RawURLEncoding.EncodeToString(file))
	}
	return jsonv.Object{}.With("again", jsonv.Strings(r.Again)).With("yours", jsonv.Strings(files)).
		With("withheld", jsonv.Strings(r.Withheld)).With("more", r.More)
}

func readRedelivery(tree jsonv.Object) *Redelivery {
	texts := func(key string) (all []string) {
		items, _ := tree.Value(key).([]any)
		for _, item := range items[:min(len(items), limits.AnswerSignals)] {
			if text, ok := item.(string); ok {
				all = append(all, text)
			}
		}
		return all
	}
	ids := func(key string) []string {
		return slices.DeleteFunc(texts(key), func(id string) bool { return !record.ValidID(id) })
	}
	r := &Redelivery{Again: ids("again"), Withheld: ids("withheld"), More: tree.Value("more") == true}
	for _, text := range texts("yours") {
		if file, err := base64.RawURLEncoding.DecodeString(text); err == nil {
			r.Yours = append(r.Yours, file)
		}
	}
	return r
}
