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

	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// This file has a directory's fingerprint, and the rules for the git URLs in one.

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
