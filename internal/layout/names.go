package layout

import (
	"fmt"
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// CheckNewDID applies [record.CheckNewName] to each folder that a DID would get.
func CheckNewDID(id did.DID) error {
	for folder := range strings.SplitSeq(id.Path(), "/") {
		if err := record.CheckNewName(folder); err != nil {
			return fmt.Errorf("%s cannot be used: %w", id, err)
		}
	}
	return nil
}

// InTheWay reports whether a folder of one DID could have the name of a record of another,
// as those of example.org:did.json and example.org do. Letter case does not count.
func InTheWay(id, of did.DID) bool {
	below, nested := strings.CutPrefix(strings.ToLower(id.Path()), strings.ToLower(of.Path())+"/")
	if !nested {
		return false
	}
	folder, _, _ := strings.Cut(below, "/")
	signalID, isYAML := strings.CutSuffix(folder, ".yaml")
	isCopy := folder == path.Base(PeerDocument(of)) || folder == path.Base(PeerStatement(of))
	return isCopy || isYAML && record.ValidID(signalID)
}
