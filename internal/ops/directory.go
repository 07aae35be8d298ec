package ops

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// This file has what follows from a directory's text alone: its fingerprint, which entries
// disagree, and which git URLs it may name.

// directoryDomain keeps a directory's fingerprint apart from every other digest.
const directoryDomain = "flyway-v1:directory"

// listingDigest covers what decides whom we trust and where signals go, and no mere description.
func listingDigest(l peers.Listing) (string, error) {
	l.Mode, l.Capabilities, l.Description = "", nil, ""
	l.Name = norm.NFC.String(l.Name) // some systems save accents in another form, which looks the same
	data, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	return sign.Digest(data)
}

// directoryFingerprint returns the one value that members compare. It depends only on the
// set of entries that can be read.
func directoryFingerprint(d *peers.Directory) (string, error) {
	digests := make([]string, len(d.Entries))
	for i, l := range d.Entries {
		var err error
		if digests[i], err = listingDigest(l); err != nil {
			return "", err
		}
	}
	slices.Sort(digests)
	sum := sha256.Sum256([]byte(directoryDomain + "\x00" + strings.Join(slices.Compact(digests), "")))
	return base64.RawURLEncoding.EncodeToString(sum[:]), nil
}

// isFetched reports whether a directory comes from elsewhere than a file that the user named.
// What is piped in may have been downloaded.
func isFetched(directory string) bool { return directory == "-" || strings.Contains(directory, "://") }

var errLocalURL = errors.New("its git URL is a path on this machine, which only a directory in a file may name")

// listedGitURL returns a listing's git URL as it would be stored. folder holds the
// directory's file, and is "" if the directory was fetched.
func listedGitURL(text, folder string) (string, error) {
	if text == "" {
		return "", nil
	}
	// This comes first, because on Windows even looking at a path can reach another host.
	if folder == "" && isLocalPath(text) {
		return "", errLocalURL
	}
	address, err := git.ParseURL(text, folder)
	// Such a path may have held a repository once, which matters only if we have to read it.
	otherPath := errors.Is(err, git.ErrNotURL)
	local := otherPath || filepath.IsAbs(address) || strings.HasPrefix(address, "file:/")
	switch {
	case local && folder == "":
		return "", errLocalURL
	case otherPath && filepath.IsAbs(text):
		return filepath.Clean(text), nil
	case otherPath:
		return filepath.Join(folder, text), nil
	}
	return address, err
}

// foldDID is the same for DIDs that could not both be recognized.
func foldDID(id flyway.DID) string { return strings.ToLower(id.String()) }

// distinctListings returns the first listing of each DID. disputed says, by [foldDID],
// which have another that disagrees.
func distinctListings(all []peers.Listing) (first []peers.Listing, disputed map[string]bool, _ error) {
	digests, seen := map[string]string{}, map[flyway.DID]bool{}
	disputed = map[string]bool{}
	for _, l := range all {
		digest, err := listingDigest(l)
		if err != nil {
			return nil, nil, err
		}
		folded := foldDID(l.DID)
		if earlier, ok := digests[folded]; ok && earlier != digest {
			disputed[folded] = true
		}
		digests[folded] = digest
		if !seen[l.DID] {
			seen[l.DID] = true
			first = append(first, l)
		}
	}
	return first, disputed, nil
}
