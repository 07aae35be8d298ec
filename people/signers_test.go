package people_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
)

// withKeys puts a key in the place of each $A, $B and $C.
var withKeys = strings.NewReplacer("$A", keyOf("a"), "$B", keyOf("b"), "$C", keyOf("c")).Replace

var savedFiles = map[string]string{
	"clean":             "ann $A\nann $B\nbob $C\n",
	"no last newline":   "ann $A\nann $B\nbob $C",
	"Windows":           "\ufeffann $A\r\nann $B\r\nbob $C\r\n",
	"CR alone":          "ann $A\rann $B\rbob $C\r",
	"joined files":      "\ufeffann $A\nann $B\n\ufeffbob $C\n",
	"comments":          "# The board\n\nann $A\n  # cy $C\n \t\nann $B\nbob $C\n# caf\xe9\n",
	"tabs and spaces":   "\tann\t$A\t\n  ann   $B \nbob\u00a0$C\n",
	"comments on keys":  "ann $A ann@laptop\nann $B # the 13\" one, made by ssh-keygen\nbob $C valid-after=\"soon\"\n",
	"quoted names":      "\"ann\" $A\nann $B\n\"bob\" $C\n",
	"lines apart":       "ann $A\nbob $C\nann $B\n",
	"repeated lines":    strings.Repeat("ann $A\nann $B\nann $A again\nbob $C\n", 10),
	"namespaces for us": "ann namespaces=\"flyway\" $A\nann NAMESPACES=\"git,flyway\" $B\nbob $C\n",
	"a space in quotes": "ann $A\nann $B\nbob namespaces=\"a b,*\" $C\n",
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	want := []people.Person{person("ann", keyOf("a"), keyOf("b")), person("bob", keyOf("c"))}
	for name, file := range savedFiles {
		if got, err := people.ParseAllowedSigners([]byte(withKeys(file))); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestNamesAreKeptAsWritten(t *testing.T) {
	for _, name := range []string{"ann@example.com", "@ann", "Ann van Dijk", "Zoë", "o'neil", "安", "sk-ann"} {
		p := testutil.NewPerson(name)
		got, err := people.ParseAllowedSigners([]byte(p.Line()))
		if !reflect.DeepEqual(got, []people.Person{p.Entry()}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestAnEmptyFileNamesNobody(t *testing.T) {
	for _, file := range []string{"", "\ufeff", "\r\n \n", "# nobody\n"} {
		if got, err := people.ParseAllowedSigners([]byte(file)); err != nil || len(got) > 0 {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
}

var mistakenLines = map[string]string{
	`bob cert-authority $B`:                              "option cert-authority",
	`bob valid-after="20260101" $B`:                      "option valid-after",
	`bob namespaces="flyway",Valid-Before="20260101" $B`: "option valid-before",
	`bob namespaces="flyway" valid-after="20260101" $B`:  "option valid-after",
	`bob namespaces="git" $B`:                            `namespaces="git" does not let the key sign for flyway`,
	`bob namespaces=flyway $B`:                           "needs double quotes",
	`bob no-touch-required $B`:                           `"no-touch-required" is not a known option`,
	`Bob Smith $B`:                                       "double quotes around a name with spaces",
	`*@example.com $B`:                                   "is a pattern",
	`"b?b" $B`:                                           "is a pattern",
	`!bob $B`:                                            "is a pattern",
	`bob,cy $B`:                                          "several names",
	`bob, cy $B`:                                         "several names",
	`"bob,cy" $B`:                                        "several names",
	`"bob $B`:                                            "not closed",
	`b"o"b $B`:                                           "double quote inside",
	`"" $B`:                                              "blank",
	"b\xf6b $B":                                          "save the file as UTF-8",
	"b\x1b[2Jb $B":                                       `"b\x1b[2Jb" has a character that cannot be shown`,
	`bob $A`:                                             `"ann" and "bob" have the same key`,
	`Ann $B`:                                             `"ann" and "Ann" look alike`,
	`$B bob@laptop`:                                      "has no name",
	`restrict $B`:                                        "authorized_keys",
	`no-pty,no-X11-forwarding $B`:                        "authorized_keys",
	`command="git shell" $B`:                             "authorized_keys",
	`bob $B bob@laptopcy $C`:                             "two keys",
	`bob`:                                                "no public key",
	`bob ssh-ed25519`:                                    "no public key",
	`bob ssh-ed25519 AAAAC3NzaC1lZDI1NTE5`:               "cut short",
	`bob ssh-ed25519 AAAAC3...`:                          "not base64",
	`bob ssh-dss AAAAB3NzaC1kc3M=`:                       "DSA key",
	`bob ssh-ed25519-cert-v01@openssh.com AAAA`: "certificate",
	`PuTTY-User-Key-File-3: ssh-ed25519`:        "private key",

	"bob " + spell(wire("ssh-rsa", "\x03", "\x00"+strings.Repeat("\xff", 128))): "1024 bits",
}

func TestAMistakeNamesItsLineAndCause(t *testing.T) {
	for line, cause := range mistakenLines {
		got, err := people.ParseAllowedSigners([]byte(withKeys("# The board\r\nann $A\r\n\r\n" + line + "\r\n")))
		wantInvalid(t, err, "line 4: ")
		wantInvalid(t, err, cause)
		if got != nil {
			t.Errorf("%s: got %v with the error", line, got)
		}
	}
}

func TestAFileWithTooManyIsRefusedAtTheFirstExtra(t *testing.T) {
	for cause, all := range map[string][]people.Person{
		"line 51: it names more than 50 people": crowd(60, 1),
		`line 6: "p00" has more than 5 keys`:    crowd(1, 9),
	} {
		var file []byte
		for _, p := range all {
			for _, key := range p.Keys {
				file = fmt.Appendln(file, p.Name, key)
			}
		}
		_, err := people.ParseAllowedSigners(file)
		wantInvalid(t, err, cause)
	}
}

func TestUTF16IsNamed(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			file := must(unicode.UTF16(order, mark).NewEncoder().Bytes([]byte(ann.Line())))
			_, err := people.ParseAllowedSigners(file)
			wantInvalid(t, err, "UTF-16")
		}
	}
}

func TestAPrivateKeyIsNeverRepeated(t *testing.T) {
	private := string(must(os.ReadFile(ann.KeyFile(t))))
	lines := strings.Split(strings.TrimSpace(private), "\n")
	body := lines[1 : len(lines)-1]
	for file, cause := range map[string]string{
		private:                                     "line 1: this is a private key",
		bob.Line() + "ann " + private:               "line 2: this is a private key",
		"ann " + strings.Join(lines, " "):           "private key",
		strings.Join(body, "\n"):                    "no public key",
		"ann " + strings.Join(body, " "):            "no public key",
		"ann ssh-ed25519 " + strings.Join(body, ""): "no public key",
	} {
		_, err := people.ParseAllowedSigners([]byte(file))
		wantInvalid(t, err, cause)
		isRepeated := func(line string) bool { return strings.Contains(fmt.Sprint(err), line[:min(12, len(line))]) }
		if slices.ContainsFunc(body, isRepeated) {
			t.Errorf("the error for %q repeats the key", cause)
		}
	}
}

func FuzzAllowedSigners(f *testing.F) {
	for _, file := range savedFiles {
		f.Add([]byte(withKeys(file)))
	}
	for line := range mistakenLines {
		f.Add([]byte(withKeys(line)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		all, err := people.ParseAllowedSigners(data)
		if err != nil {
			wantInvalid(t, err, "")
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return !strconv.IsPrint(r) }) {
				t.Fatalf("%q is not safe to print", err)
			}
			return
		}
		_, err = people.NewRule(all, len(all))
		testutil.Check(t, err)
		var plain []byte
		for _, p := range all {
			for _, key := range p.Keys {
				plain = fmt.Appendf(plain, "\"%s\" %s\n", p.Name, key)
			}
		}
		if again, err := people.ParseAllowedSigners(plain); !reflect.DeepEqual(again, all) {
			t.Fatalf("%q gave %v, %v", plain, again, err)
		}
	})
}
