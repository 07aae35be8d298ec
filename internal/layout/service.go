package layout

import (
	"slices"
	"strings"
)

// Probe is rewritten to show that the store takes writes. Git ignores it.
const Probe = Index + "/probe"

// Consumers has what each consumer of events has done. Git ignores it, since a cursor is good
// in one store only. Unlike the index, it cannot be derived again.
const Consumers = ".flyway-consumers"

// ConsumerPlace names the record of a consumer's cursor and lease.
func ConsumerPlace(consumer string) string { return Consumers + "/" + hashed(consumer) + "/place.json" }

// SetAside names the folder of the events that a consumer has set aside.
func SetAside(consumer string) string { return Consumers + "/" + hashed(consumer) + "/aside" }

// SetAsideEvent names one record in that folder. key tells its event from others.
func SetAsideEvent(consumer, key string) string {
	return SetAside(consumer) + "/" + hashed(key) + ".json"
}

// Traffic reports whether a record is one of those that sending and receiving write. None of
// them bears on whom we trust.
func Traffic(name string) bool {
	return slices.ContainsFunc([]string{string(Inbox), string(Outbox), Receipts, Claims}, func(dir string) bool {
		return strings.HasPrefix(name, dir+"/")
	})
}
