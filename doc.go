// Package flyway lets independent groups of people or agents, "murmurations",
// exchange signed governance messages with no central server.
//
// Each murmuration has a did:web identity and keeps its own records, in a git
// repository or any other [store.Store]. Call [Init] once and [Open] after that.
// Nearly all else is a method of [Murmuration]. The Example shows a first exchange, and
// docs/concepts.md explains the words.
//
// # Trust
//
// [Murmuration.Recognize] pins a peer's key, and is the only act of trust. It takes the
// identity that [Murmuration.Resolve] fetches; [Murmuration.RecognizeFolder] reads one from a folder.
// [Murmuration.Unrecognize] ends it. [Murmuration.Rotate] replaces our own key, and
// keeps what the old one signed.
//
// # Talking
//
// A signed message is a [Signal]. [Murmuration.Tension] raises a problem with a peer, and
// [Murmuration.Propose] asks for its consent. [Murmuration.Waiting] yields what peers have
// asked of us, and [Murmuration.Respond] answers it. [Murmuration.Withdraw] takes a signal back.
//
// A call that sends writes the signed signal to our outbox, and only then delivers it, by
// folder, git or HTTP. So a failed delivery loses nothing and is not an error: it is in
// the [Sent] that the call returns, and [Murmuration.Sync] tries again.
//
// # Agreeing
//
// A final proposal carries terms, made with package agreement. Proposing them and accepting
// them each adds a co-signature. [Murmuration.ProposeToAll] asks several peers, and
// [Murmuration.Conclude] writes the agreement once all have signed. An amendment is proposed
// in the same way. [Murmuration.Exit] leaves, and needs no peer's consent.
// [Murmuration.Export] proves an agreement to an outsider.
//
// # Reading
//
// [Murmuration.Agenda] has all that needs a person. [Murmuration.Threads],
// [Murmuration.Agreements] and [Murmuration.Status] say where things stand.
//
// A [Signal] comes only from the one gate that decides validity, which needs no network
// and no private key. [VerifySignal] runs it with no store. A signature shows who wrote a
// text, not that the text is safe to print or obey, and signals are not encrypted.
//
// # Serving
//
// A service mounts [Murmuration.Handler] to receive over HTTP, and calls [Murmuration.Run] for
// retries and notices, and [Murmuration.Consume] for events. Package flywaytest is for its tests.
//
// # The other packages
//
// Most programs need them only for types and errors. Results and the gate's refusals are
// declared in package [inbox], errors about identities in package [peers], and receipts
// in package [transport]. Errors match with [errors.Is] and [errors.As].
//
// # Compatibility
//
// A program that follows a release's user docs keeps working in every later one. Those docs
// are the README, the pages in docs/, this overview and the Examples. The Go names that they
// show stay, and so do the command's flags and JSON keys, the MCP tools and the HTTP routes.
// A break needs a gain for users, and has its upgrade step in the changelog. Every other
// exported name may change. Structs may gain fields, so name the fields that you set.
// Correcting a wrong result is no break.
//
// What you stored with a release opens, whole, in every later one, unchanged or
// through a tested migration. That holds for repositories, PostgreSQL and exports.
package flyway
