// Package scenarios has only tests: those that cross features, through the root
// package's API, and the benchmarks. Each file is named for what it shows.
//
//   - basics, handler, events, idempotency: opening, sending, serving and listening.
//   - agreements, agreement_*, consent, notices, unknown_keys: what binds a party.
//   - rotation*, recovery_key, key_*: changing, losing and guarding keys.
//   - routes, remote_delivery, sync, unreliable_network: how signals reach their peers.
//   - clones_merge, mend_*: git merges and damaged files.
//   - index_*, read_*: neither the index nor a failed read changes an answer.
//   - release_*: what earlier releases stored still opens.
//   - bench_*: the benchmarks of docs/performance.md.
//
// The helpers that most files share are in helpers_test.go. Slow tests try fewer cases
// unless FLYWAY_TEST_FULL is set.
package scenarios
