package offer

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/transport"
)

var notInBranch = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Branch is the same on every attempt, which is what makes them one delivery.
// Git allows neither ".." nor a final ".lock", so those dots go too.
func Branch(p transport.Parcel) string {
	from := strings.ReplaceAll(notInBranch.ReplaceAllString(p.From.String(), "-"), "..", "--")
	if stem, ok := strings.CutSuffix(from, ".lock"); ok {
		from = stem + "-lock"
	}
	return "flyway/inbox/" + from + "/" + p.ID
}

// CheckParcel refuses a parcel that would add anything but one inbox file.
func CheckParcel(p transport.Parcel) error {
	if p.From.IsZero() || !record.ValidID(p.ID) || p.Path != inbox.Path(p.From, p.ID) {
		return fmt.Errorf("the parcel's path %s is not the inbox path of its sender and id", record.Quote(p.Path))
	}
	if len(p.Data) > limits.Record {
		return fmt.Errorf("%w: it is over the limit of %d bytes", envelope.ErrTooLarge, limits.Record)
	}
	return nil
}

// Title heads a parcel's pull request.
func Title(p transport.Parcel) string { return fmt.Sprintf("flyway signal %s from %s", p.ID, p.From) }
