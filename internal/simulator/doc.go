// Package simulator has only tests. They play random histories among three to five
// murmurations, on the real library and in memory, and check the four promises of
// docs/protocol.md after every step.
//
// The network delays, drops, repeats and reorders. Parties work in two clones, change
// their keys, have them stolen, and keep wrong clocks. One of them may lie. Each honest
// party's states are also compared with those of a model on plain sets, which reads
// that party's files and shares no code with the library.
//
// In half the histories, parties may name their people. What binds them is then a draft, which
// people approve, discard or edit, also in a clone without the key. One party may drop approvals
// as older software does, and the liar tries its keys without its people. These histories check
// a fifth promise: nobody honest counts a signature, or follows an entry of a key history, that
// lacks the approvals which a rule asks for.
//
// go test plays a few histories, and more with FLYWAY_TEST_FULL set. For a long run,
// which ends shortly before its timeout:
//
//	go test ./internal/simulator -v -timeout 20m -rapid.seed=0 -rapid.checks=1000000
package simulator
