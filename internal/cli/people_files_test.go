package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestFilesAboutPeopleReadTheSameHoweverTheyAreSaved(t *testing.T) {
	a, b := twoGroups(t)
	p := newTrio(t)
	// resave writes a file in each form in turn, and requires that a command then prints what it did before.
	resave := func(file, line string) {
		t.Helper()
		clean, want := string(testutil.Must(os.ReadFile(file))), a.runs(line)
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for _, text := range []string{"\ufeff" + clean, crlf, strings.TrimSpace(clean), "\ufeff" + crlf + "\r\n"} {
			testutil.Check(t, os.WriteFile(file, []byte(text), 0o644))
			if got := a.runs(line); got != want {
				t.Errorf("%q gives\n%s\nand not\n%s", text, got, want)
			}
		}
	}
	toUTF16 := func(file string) {
		encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
		testutil.Check(t, os.WriteFile(file, testutil.Must(encoder.Bytes(testutil.Must(os.ReadFile(file)))), 0o644))
	}
	set := "people set " + p.signers + " --require 2"
	resave(p.signers, set)
	p.rules(a)
	toUTF16(p.signers)
	a.gets(1, set, filepath.Base(p.signers)+".*UTF-16.*save it as UTF-8")

	a.proposes("hall", "Sweeps.", b)
	id, earlier := a.onlyDraft(), a.filesUnder("flyway/approvals")
	a.runs("approve "+id+" --key "+p.ana, "1 of 2 approvals")
	isEarlier := func(name string) bool { return slices.Contains(earlier, name) }
	approval := slices.DeleteFunc(a.filesUnder("flyway/approvals"), isEarlier)[0]
	resave(approval, "drafts "+id)
	replaceInFile(t, approval, "\r\n", " \r")
	a.runs("drafts "+id, "1 of 2 approvals")
	toUTF16(approval)
	a.runs("drafts "+id, "0 of 2 approvals", "A file in flyway/approvals/.* does not count")
	a.runs("approve "+id+" --key "+p.ana, "1 of 2 approvals")
	resave(a.draftFile(id), "drafts "+id)
	a.runs("approve "+id+" --key "+p.ben, "^Sent the draft")
	a.syncs()
	b.syncs("^Received proposal")

	id = a.asksFor("exit b --target-type peer")
	toUTF16(a.draftFile(id))
	a.gets(1, "approve "+id+" --key "+p.ana, "save it as UTF-8")
}
