package testutil

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// This file ends the tests that need something beyond Go, where that is missing.

// Program returns the path of a program that a test needs. Without it the test
// is skipped, except in CI.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	Check(t, err)
	return path
}

// Setting returns an environment variable that a script in .ci sets, such as a server's
// URL. Without it the test is skipped, except in CI, where it fails.
//
// .ci/run first runs every test with no servers, as a user does. It names a file in
// FLYWAY_TEST_SKIPPED, where the skipped tests are listed so that it can run them later.
func Setting(t testing.TB, name string) string {
	t.Helper()
	if value := os.Getenv(name); value != "" {
		return value
	}
	if list := os.Getenv("FLYWAY_TEST_SKIPPED"); list != "" {
		listTest(t, list)
	} else if os.Getenv("CI") == "true" {
		t.Fatalf("%s must be set in CI: see .ci/run", name)
	}
	t.Skipf("%s is not set: see CONTRIBUTING.md", name)
	return ""
}

// packageDir is where go test starts a package's tests. A test may change folder later.
var packageDir, _ = os.Getwd()

// listTest appends the name of the top-level test, and its package's folder, to a file.
func listTest(t testing.TB, list string) {
	t.Helper()
	file, err := os.OpenFile(list, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	Check(t, err)
	test, _, _ := strings.Cut(t.Name(), "/")
	_, err = fmt.Fprintln(file, test, packageDir)
	Check(t, errors.Join(err, file.Close()))
}
