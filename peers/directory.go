package peers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// ErrBadDirectory means that a file is not a directory of murmurations, or is
// over the limit of 5 MiB.
var ErrBadDirectory = errors.New("invalid directory")

// A Listing is what a directory says of one murmuration. None of it is signed,
// and its text is a stranger's.
type Listing struct {
	DID          did.DID  `json:"did"`
	Name         string   `json:"sourceName"`
	Mode         Mode     `json:"mode,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	RepoURL      string   `json:"repoUrl,omitempty"`
	Description  string   `json:"description,omitempty"`
	// GitURL is where it takes signals by git, and InboxURL where it does over HTTPS.
	GitURL   string `json:"gitUrl,omitempty"`
	InboxURL string `json:"inboxUrl,omitempty"`
	// Fingerprint is its identity's when the listing was written. Signature is that of the
	// statement behind the fingerprint, and lets the fingerprint outlive a change of key.
	Fingerprint string `json:"fingerprint,omitempty"`
	Signature   string `json:"statementSignature,omitempty"`
}

// Listing returns the identity's entry for a directory. An identity knows no git URL.
func (id *Identity) Listing() Listing {
	block, _ := jsonObject(id.statement).Value("signature").(jsonv.Object)
	return Listing{
		DID:         id.DID(),
		Name:        id.name,
		Mode:        id.mode,
		InboxURL:    id.InboxURL(),
		Fingerprint: id.fingerprint,
		Signature:   block.Text("signature"),
	}
}

// A Directory is a list of murmurations that someone keeps. It confers no trust.
type Directory struct {
	SchemaVersion string `json:"schemaVersion"`
	// UpdatedAt is as it was typed.
	UpdatedAt string    `json:"updatedAt,omitempty"`
	Entries   []Listing `json:"entries"`
	// Issues names the line and field of each entry that was skipped. After the
	// first hundred, one more issue counts the rest. A last one may name text
	// outside the entries that YAML cut short.
	Issues []string `json:"issues,omitempty"`
}

// ParseDirectory reads a directory in YAML or JSON. A mistake in one entry goes
// in Issues; any other gives an error that wraps [ErrBadDirectory].
func ParseDirectory(data []byte) (*Directory, error) {
	// cutText has, by entry, the text that YAML cut short, as it does at an unquoted " #".
	tree, source, cutText, err := codec.ParseTypedList(data, limits.Directory, "entries")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadDirectory, err)
	}
	top := record.Read(tree, source)
	d := &Directory{
		SchemaVersion: top.Key("schemaVersion").Spelled().Text(),
		UpdatedAt:     typedText(top.Key("updatedAt")),
		Entries:       []Listing{},
	}
	field := top.Key("entries")
	entries, isList := field.Value().([]any)
	empty := field.Present() && field.Value() == nil
	if !isList && !empty {
		field.Want("a list")
	}
	if err := top.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadDirectory, err)
	}
	for i, entry := range entries {
		// An entry needs a DID and a name. Once Issues is full, skip those with fewer fields
		// unread: two bytes make such an entry, and wording its mistake costs far more.
		fields, _ := entry.(jsonv.Object)
		if len(fields) < 2 && len(d.Issues) == limits.DirectoryIssues {
			continue
		}
		listing, err := readListing(entry, i, source)
		if cut := cutText[i]; cut != nil {
			err = fmt.Errorf("%w (entries[%d])", cut, i)
		}
		if err == nil {
			d.Entries = append(d.Entries, listing)
		} else if len(d.Issues) < limits.DirectoryIssues {
			d.Issues = append(d.Issues, err.Error())
		}
	}
	if rest := len(entries) - len(d.Entries) - len(d.Issues); rest > 0 {
		d.Issues = append(d.Issues, fmt.Sprintf("%d more entries were skipped", rest))
	}
	if cut := cutText[codec.OutsideList]; cut != nil {
		d.Issues = append(d.Issues, cut.Error())
	}
	return d, nil
}

func readListing(entry any, index int, source *codec.Source) (Listing, error) {
	// A reader keeps only its first mistake, so each entry gets its own, over a
	// document that has that entry alone at its place.
	place := strconv.Itoa(index)
	alone := jsonv.Object{}.With("entries", jsonv.Object{}.With(place, entry))
	f := record.Read(alone, source).Key("entries").Key(place)
	l := Listing{
		DID:         record.Parsed(f.Key("did"), did.Parse),
		Name:        f.Key("sourceName").Spelled().Text(),
		RepoURL:     typedText(f.Key("repoUrl")),
		Description: typedText(f.Key("description")),
		GitURL:      typedText(f.Key("gitUrl")),
		InboxURL:    typedText(f.Key("inboxUrl")),
		Fingerprint: typedText(f.Key("fingerprint")),
		Signature:   typedText(f.Key("statementSignature")),
	}
	if mode := f.Key("mode"); mode.Value() != nil {
		l.Mode = readMode(mode)
	}
	if capabilities := f.Key("capabilities"); capabilities.Value() != nil {
		for _, item := range capabilities.Items() {
			l.Capabilities = append(l.Capabilities, item.Spelled().AnyText())
		}
	}
	if err := f.Err(); err != nil {
		return Listing{}, errors.New(strings.Replace(err.Error(), "entries."+place, "entries["+place+"]", 1))
	}
	return l, nil
}

// typedText reads optional text, which a person may have left empty or unquoted.
func typedText(f *record.Field) string {
	if f.Value() == nil {
		return ""
	}
	return f.Spelled().AnyText()
}

// LoadDirectory is [ParseDirectory] for a regular file or an HTTPS URL. A URL is
// fetched under the rules of [did.Resolve], and fails with the same errors.
func LoadDirectory(ctx context.Context, pathOrURL string, opts did.ResolveOptions) (*Directory, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !strings.Contains(pathOrURL, "://") {
		return loadDirectoryFile(pathOrURL)
	}
	client := fetch.Client{HTTP: opts.HTTPClient, AllowPrivate: opts.AllowPrivate}
	data, err := client.Get(ctx, pathOrURL, limits.Directory)
	if errors.Is(err, fetch.ErrTooLarge) {
		return nil, fmt.Errorf("%w: %w", ErrBadDirectory, err)
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the directory: %w", err)
	}
	return ParseDirectory(data)
}

func loadDirectoryFile(path string) (*Directory, error) {
	data, err := readDirectoryFile(path)
	if err != nil {
		return nil, err
	}
	d, err := ParseDirectory(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

func readDirectoryFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("reading the directory: %w", err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the directory: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: %w: it must be a YAML or JSON file, not a folder, pipe or device",
			path, ErrBadDirectory)
	case info.Size() > limits.Directory:
		return nil, fmt.Errorf("%s: %w: it is over the limit of %d bytes", path, ErrBadDirectory, limits.Directory)
	}
	data, err := io.ReadAll(io.LimitReader(file, limits.Directory+1))
	if err != nil {
		return nil, fmt.Errorf("reading the directory: %w", err)
	}
	return data, nil
}

// Search returns, in order, the entries with exactly this DID or, if the query
// is not a DID, with this text in their name, a capability or their description,
// in any letter case. An empty query finds all.
func (d *Directory) Search(query string) []Listing {
	query = strings.TrimSpace(query)
	folded := foldCase(query)
	matches := func(l Listing) bool { return l.mentions(folded) }
	if strings.HasPrefix(query, "did:") {
		// An entry that mentions another's DID must not stand in for it.
		matches = func(l Listing) bool { return l.DID.String() == query }
	}
	found := []Listing{}
	for _, l := range d.Entries {
		if matches(l) {
			found = append(found, l)
		}
	}
	return found
}

func (l Listing) mentions(folded string) bool {
	for _, text := range append([]string{l.Name, l.Description}, l.Capabilities...) {
		if strings.Contains(foldCase(text), folded) {
			return true
		}
	}
	return false
}

// foldCase goes through upper case, so that both small sigmas become one.
func foldCase(s string) string { return strings.ToLower(strings.ToUpper(s)) }
