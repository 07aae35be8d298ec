package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/exports"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A file is an export whose own signature and key histories have verified.
type file struct {
	by                            did.DID
	at                            time.Time
	subject                       agreement.Ref
	notInForce                    exports.NotInForce
	keys                          keys
	agreements, signals, enclosed []string
	approvals                     map[people.Statement][]people.Approval
	tallies                       map[question]people.Tally
}

// A question is what the gate asks of an export's approvals. It names a rule by its digest.
type question struct {
	rule      string
	statement people.Statement
}

// countApprovals is [gate.Gate.Approvals]. It counts once, however many files have the same terms.
func (f *file) countApprovals(_ context.Context, rule *people.Rule, s people.Statement) (people.Tally, error) {
	q := question{rule.Digest(), s}
	if _, counted := f.tallies[q]; !counted {
		f.tallies[q] = rule.Count(s, f.approvals[s])
	}
	return f.tallies[q], nil
}

// parse reads an export, and verifies its own signature and its key histories. It does
// not judge the records in it.
func parse(data []byte) (*file, error) {
	tree, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	top := record.Read(tree, nil)
	record.OneOf(top.Key("schema"), exports.Schema, exports.ExtendedSchema)
	f := &file{
		by: record.Parsed(top.Key("exportedBy"), did.Parse),
		at: top.Key("exportedAt").Time(),
		subject: agreement.Ref{
			ID:     top.Key("agreement").Key("id").ID(),
			Digest: top.Key("agreement").Key("digest").Text(),
		},
		agreements: texts(top.Key("agreements")),
		signals:    texts(top.Key("signals")),
		approvals:  carried.ByStatement(carried.In(tree)),
		tallies:    map[question]people.Tally{},
		keys:       keys{},
	}
	if enclosed := top.Key("enclosed"); enclosed.Present() {
		f.enclosed = texts(enclosed)
	}
	if word := top.Key("notInForce"); word.Present() {
		f.notInForce = exports.NotInForce{
			State:  record.OneOf(word.Key("state"), Superseded, Closed, Disputed),
			Digest: record.Parsed(word.Key("digest"), keyring.ParseDigest).String(),
		}
	}
	// The signature is checked before the key histories. That way any edit is reported
	// as an edit, and is cheap to refuse.
	exporter := exporterKey(top.Key("identities"), f.by)
	block := sign.Block(top.Key("signature").Block())
	if err := top.Err(); err != nil {
		return nil, err
	}
	if err := exporter.Verify(exports.Domain, jsonv.MarshalSorted(tree.Without("signature")), block); err != nil {
		return nil, fmt.Errorf("it was edited after it was exported: the exporter's %w", err)
	}
	for _, item := range top.Key("identities").Items() {
		id := readIdentity(item)
		if f.keys[id.History.DID] != nil {
			item.Fail("repeats %s", id.History.DID)
		}
		if err := top.Err(); err != nil {
			return nil, err
		}
		f.keys[id.History.DID] = id
	}
	return f, nil
}

func texts(f *record.Field) (all []string) {
	for _, item := range f.Items() {
		all = append(all, item.AnyText())
	}
	return all
}

// parseJSON parses an export within the limits. Its error wraps [ErrNotExport] for a
// file that never was an export, as opposed to a damaged one.
func parseJSON(data []byte) (jsonv.Object, error) {
	isObject := bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("{"))
	if !isObject || !bytes.Contains(data, []byte(`"`+exports.SchemaFamily)) {
		if bytes.IndexByte(data[:min(4, len(data))], 0) >= 0 {
			return nil, fmt.Errorf("%w: the file is not UTF-8", ErrNotExport)
		}
		return nil, fmt.Errorf("%w: it is not JSON with the schema %s", ErrNotExport, exports.Schema)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxSize>>20)
	}
	switch values, truncated := outline(data); {
	case values > limits.ExportValues:
		return nil, fmt.Errorf("it holds over %d values, which is the limit", limits.ExportValues)
	case truncated:
		return nil, fmt.Errorf("it is cut short, after %d bytes", len(data))
	}
	value, err := codec.ParseJSON(data, MaxSize)
	if err != nil {
		return nil, errors.New("it is damaged: " + err.Error())
	}
	tree, _ := value.(jsonv.Object)
	if named := tree.Text("schema"); !strings.HasPrefix(named, exports.SchemaFamily) {
		return nil, fmt.Errorf("%w: its schema is %s", ErrNotExport, record.Quote(named))
	}
	return tree, nil
}

// outline counts the values in JSON text without parsing it, because a tree of
// millions of tiny values would take gigabytes. It also reports whether the file is
// cut short.
func outline(data []byte) (values int, truncated bool) {
	depth, inText := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inText = !inText
		case inText && c == '\\':
			i++
		case inText:
		case c == ',':
			values++
		case c == '[' || c == '{':
			values++
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	// A quote or bracket that was lost in the middle also leaves a bracket open. Such
	// a file still has its last line, so it is damaged and not cut short.
	return values, depth > 0 && !bytes.HasSuffix(bytes.TrimRight(data, " \t\r\n"), []byte("\n}"))
}
