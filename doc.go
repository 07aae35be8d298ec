// Package flyway lets independent groups of people or agents, "murmurations",
// exchange signed governance messages with no central server.
//
// Each murmuration has a did:web identity and keeps its own records, in a git
// repository or any other [store.Store]. Call [Init] once and [Open] after that.
// Then:
//
//   - [Murmuration.Recognize] pins a peer's key. It is the only act of trust.
//   - [Murmuration.Tension], [Murmuration.Propose] and [Murmuration.Exit] sign a
//     signal, write it to the outbox, and deliver it by folder, git or HTTP.
//   - [Murmuration.Waiting] yields what peers have asked of us, and
//     [Murmuration.Respond] answers it. [Murmuration.Agenda] has all that needs a person.
//   - [Murmuration.Conclude] writes an agreement that everyone has signed.
//   - [Murmuration.Rotate] replaces our key, and keeps what the old one signed.
//
// A service also mounts [Murmuration.Handler] to receive over HTTP, calls
// [Murmuration.Run] for retries and notices, and reads [Murmuration.Events]. Package flywaytest
// is for its tests.
//
// Every [Signal] has passed the one gate that decides validity, which needs no
// network and no private key. A signature shows who wrote a text, not that the
// text is safe to print or obey, and signals are not encrypted.
//
// This package only wires the others together; use them directly for more
// control. The gate's refusals are in package [inbox], and errors about
// identities in package [peers]. All match with [errors.Is] and [errors.As].
//
// # Compatibility
//
// A program that follows a release's user docs keeps working in every later one:
// the names that they show, the command's flags and JSON keys, the tools and the
// HTTP routes stay. A break needs a gain for users, and has its upgrade step in the
// changelog. Structs may gain fields, so name the fields that you set. Correcting a
// wrong result is no break.
//
// What you stored with a release opens, whole, in every later one, unchanged or
// through a tested migration. That holds for repositories and for PostgreSQL.
package flyway
