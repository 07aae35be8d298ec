package limits

import "time"

// A file system's clock moves in ticks, so two changes close together can get
// one timestamp. A file has no version until its last change is this old.
const (
	// FineTick is for timestamps with a fraction, which tick within 16 ms.
	FineTick = 40 * time.Millisecond
	// CoarseTick is for timestamps in whole seconds, which tick within two.
	CoarseTick = 2*time.Second + FineTick
)

// FeedSkips is how many changes in other folders an idle reader of PostgreSQL's
// feed passes over again on each call, before it is given a new position.
const FeedSkips = 16

// Bounds on adding the feed to a PostgreSQL table that is in use.
const (
	UpgradeTime   = 30 * time.Second       // all of it, within Open
	UpgradeVacuum = 3 * time.Second        // waiting for autovacuum to yield, which holds up nobody
	UpgradeStall  = 150 * time.Millisecond // waiting for the table's lock, which holds up everyone
	UpgradeTries  = 4                      // for that lock
	UpgradePause  = 250 * time.Millisecond // between two tries
	UpgradeInline = 4 << 20                // bytes of a table that is indexed under that lock
)
