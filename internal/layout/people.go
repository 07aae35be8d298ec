package layout

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
)

// Approvals holds people's signatures, ours and those of our peers.
const Approvals = "flyway/approvals"

// ApprovalsOf names the folder of the approvals of one statement. The digest is in hex, because
// some file systems do not tell upper case from lower.
func ApprovalsOf(act, keyID, digest string) string {
	raw, _ := base64.RawURLEncoding.DecodeString(digest)
	var sum [sha256.Size]byte
	copy(sum[:], raw)
	return fmt.Sprintf("%s/%x/%s", Approvals, sum, hashed(act + " " + keyID)[:16])
}

// ApprovedDigest returns the digest that a record under [Approvals] is filed under.
func ApprovedDigest(name string) string {
	folder, _, _ := strings.Cut(strings.TrimPrefix(name, Approvals+"/"), "/")
	raw, _ := hex.DecodeString(folder)
	return base64.RawURLEncoding.EncodeToString(raw)
}

// Drafts holds the calls that wait for approvals.
const Drafts = "flyway/drafts"

// Draft names one asking for a draft. Two clones that ask for the same write different files.
func Draft(id, asking string) string { return Drafts + "/" + id + "." + asking + ".yaml" }

// DraftID returns the id in the name of a draft's file.
func DraftID(name string) string {
	id, _, _ := strings.Cut(path.Base(name), ".")
	return id
}

// RotationClaim names the draft of a rotation that this clone has made. Git ignores it.
const RotationClaim = Claims + "/rotation.yaml"
