package offer

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/transport"
)

// ErrConflict means that the recipient's repository has something else where the
// signal's file or branch belongs.
var ErrConflict = errors.New("other content is in the signal's place")

// Permanent marks a failed delivery that trying again cannot cure.
func Permanent(err error) error { return &transport.Error{Permanent: true, Err: err} }

// A Match says how what a commit has at a parcel's path compares with the parcel.
type Match int

// The results of that comparison.
const (
	Absent    Match = iota // nothing is there
	Same                   // the same signal is there, perhaps in other bytes
	Different              // something else is there
)

var notInBranch = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Branch names the branch that offers a parcel. The name is the same on every
// attempt, so a repeat finds the earlier branch and makes no second offer.
func Branch(p transport.Parcel) string {
	from := notInBranch.ReplaceAllString(p.From.String(), "-")
	// Git allows neither ".." nor a final ".lock" in any part of a branch's name.
	from = strings.ReplaceAll(from, "..", "--")
	if stem, ok := strings.CutSuffix(from, ".lock"); ok {
		from = stem + "-lock"
	}
	return layout.DeliveryBranches + from + "/" + p.ID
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

// Title returns the title of a parcel's pull request.
func Title(p transport.Parcel) string { return fmt.Sprintf("flyway signal %s from %s", p.ID, p.From) }

// IsLoopback reports whether a host name or address is this machine's own.
func IsLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}
