// Package vectors has only tests. They run the JSON files in testdata/vectors through
// the library, and check that those files are what the generator makes.
//
// The generator (the files named gen_*) signs with the standard library alone, and
// takes each expected answer from docs/protocol.md. It must never ask the library, or
// the vectors would agree with any fault in it. To rewrite the files:
//
//	FLYWAY_UPDATE=1 go test ./internal/vectors -run Generator
package vectors
