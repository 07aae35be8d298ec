// Package scenarios has the tests that cross features, and the benchmarks.
package scenarios
