// Package disktest makes file operations fail, and kills processes amid them.
package disktest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Fault is a value for the field of that name in a disk.Tree.
type Fault = func(op, name string) error

// FailEach calls run with the first file operation failing, then the second,
// and so on until none is left, for each of several causes. run returns the
// error of what it tested, which must name the cause.
func FailEach(t *testing.T, run func(t *testing.T, fault Fault) error) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EACCES, syscall.EIO} {
		for n, more := 1, true; more; n++ {
			more = false
			t.Run(fmt.Sprint(cause, " at ", n), func(t *testing.T) {
				var failed string
				calls := 0
				err := run(t, func(op, _ string) error {
					calls++
					if calls != n {
						return nil
					}
					failed, more = op, true
					return cause
				})
				switch {
				case calls == 0:
					t.Error("no file operation was seen")
				case failed == "" || failed == "remove": // a leftover temporary file is harmless
					if err != nil {
						t.Errorf("got error %v", err)
					}
				case !errors.Is(err, cause):
					t.Errorf("%s failed, but the error is %v", failed, err)
				}
			})
		}
	}
}

// A Trace is the operations so far, each as "op name".
type Trace []string

// Note is a Fault that only records.
func (tr *Trace) Note(op, name string) error {
	*tr = append(*tr, op+" "+name)
	return nil
}

// Want checks that these operations happened in this order, among others.
func (tr *Trace) Want(t *testing.T, steps ...string) {
	t.Helper()
	rest := *tr
	for _, step := range steps {
		i := slices.Index(rest, step)
		if i < 0 {
			t.Fatalf("%q is missing or out of order in %q", step, *tr)
		}
		rest = rest[i+1:]
	}
}

const (
	dirVariable  = "FLYWAY_TEST_CHILD_DIR"
	killVariable = "FLYWAY_TEST_CHILD_KILL"
	dying        = "about to be killed"
)

// Child reports whether this process was started by Together or KillEach. If so,
// the test should do the child's work in dir, with fault set on its tree.
func Child() (dir string, fault Fault, ok bool) {
	dir, ok = os.LookupEnv(dirVariable)
	left, _ := strconv.Atoi(os.Getenv(killVariable))
	return dir, func(string, string) error {
		left--
		if left != 0 {
			return nil
		}
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return err
		}
		fmt.Fprint(os.Stdout, dying)
		err = self.Kill()
		time.Sleep(time.Minute)
		return err
	}, ok
}

func child(t *testing.T, dir string, killAt int) ([]byte, error) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(),
		dirVariable+"="+dir, killVariable+"="+strconv.Itoa(killAt), "GORACE=atexit_sleep_ms=0")
	return cmd.CombinedOutput()
}

// Together runs the top-level test t in n processes at once, and waits for them.
func Together(t *testing.T, dir string, n int) {
	t.Helper()
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if out, err := child(t, dir, 0); err != nil {
				t.Errorf("child: %v\n%s", err, out)
			}
		})
	}
	wg.Wait()
}

// KillEach runs the top-level test t in a process that is killed before its
// first file operation, then its second, and so on until one finishes. Each gets
// a new folder from prepare, which check then inspects.
func KillEach(t *testing.T, prepare func() string, check func(dir string)) {
	t.Helper()
	for n := 1; !t.Failed(); n++ {
		dir := prepare()
		out, err := child(t, dir, n)
		if err != nil && string(out) != dying || err == nil && n == 1 {
			t.Fatalf("child to be killed at operation %d: %v\n%s", n, err, out)
		}
		check(dir)
		if err == nil {
			return
		}
	}
}
