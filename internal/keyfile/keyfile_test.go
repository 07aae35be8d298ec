package keyfile

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seed(n byte) *bytes.Reader { return bytes.NewReader(bytes.Repeat([]byte{n}, ed25519.SeedSize)) }

func keyOf(n byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
}

func pemOf(t *testing.T, n byte) string {
	t.Helper()
	data, err := encode(keyOf(n))
	must(t, err)
	return string(data)
}

func plant(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// content returns a file's text, or "" if there is no such file.
func content(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return string(data)
}

func wantContent(t *testing.T, dir, name, want string) {
	t.Helper()
	if got := content(t, dir, name); got != want {
		t.Errorf("%s holds %.200q, want %.200q", name, got, want)
	}
}

func wantKey(t *testing.T, n byte) func(ed25519.PrivateKey, error) {
	return func(key ed25519.PrivateKey, err error) {
		t.Helper()
		if err != nil || !key.Equal(keyOf(n)) {
			t.Errorf("did not get key %d; the error is %v", n, err)
		}
	}
}

func TestLifeOfAKey(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got error %v", err)
	}
	wantKey(t, 1)(Ensure(dir, seed(1)))
	wantKey(t, 1)(Ensure(dir, seed(9)))
	wantKey(t, 1)(Load(dir))
	wantKey(t, 2)(Replace(dir, seed(2)))
	wantKey(t, 3)(Replace(dir, seed(3)))
	wantKey(t, 3)(Load(dir))
	wantContent(t, dir, Name+".1", pemOf(t, 1))
	wantContent(t, dir, Name+".2", pemOf(t, 2))
	wantContent(t, dir, ignoreFile, "flyway/keys/\n")
	for _, name := range []string{folder, Name, Name + ".1", Name + ".2"} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestReplaceWithoutAKey(t *testing.T) {
	dir := t.TempDir()
	wantKey(t, 1)(Replace(dir, seed(1)))
	wantKey(t, 1)(Load(dir))
	wantContent(t, dir, ignoreFile, "flyway/keys/\n")
}

func TestFailedRandomnessWritesNothing(t *testing.T) {
	dir := t.TempDir()
	cause := errors.New("no entropy")
	_, ensureErr := Ensure(dir, iotest.ErrReader(cause))
	_, replaceErr := Replace(dir, iotest.ErrReader(cause))
	entries, err := os.ReadDir(dir)
	if !errors.Is(ensureErr, cause) || !errors.Is(replaceErr, cause) || err != nil || len(entries) != 0 {
		t.Errorf("got errors %v and %v, and the folder holds %v, %v", ensureErr, replaceErr, entries, err)
	}
}

func TestKeyAsPeopleSaveIt(t *testing.T) {
	clean := pemOf(t, 1)
	for _, text := range []string{byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), "\n" + clean + "\n"} {
		dir := t.TempDir()
		plant(t, dir, Name, text)
		wantKey(t, 1)(Load(dir))
		wantKey(t, 1)(Ensure(dir, seed(2)))
		wantContent(t, dir, Name, text)
	}
}

func TestDamagedKey(t *testing.T) {
	clean := pemOf(t, 1)
	block := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	x25519, err := ecdh.X25519().NewPrivateKey(keyOf(1).Seed())
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(x25519)
	must(t, err)
	for cause, text := range map[string]string{
		"empty":            "",
		"no complete PEM":  clean[:60],
		"UTF-8":            "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"OPENSSH":          block("OPENSSH PRIVATE KEY", der),
		"not valid PKCS#8": block(blockType, der[:20]),
		"not Ed25519":      block(blockType, der),
		"more than one":    clean + pemOf(t, 2),
		"too large":        clean + strings.Repeat("\n", limits.KeyFile),
	} {
		t.Run(cause, func(t *testing.T) {
			dir := t.TempDir()
			plant(t, dir, Name, text)
			_, loadErr := Load(dir)
			_, ensureErr := Ensure(dir, seed(2))
			for _, err := range []error{loadErr, ensureErr} {
				if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), Name) || !strings.Contains(err.Error(), cause) {
					t.Errorf("got error %v", err)
				}
			}
			wantContent(t, dir, Name, text)
			wantKey(t, 2)(Replace(dir, seed(2)))
			wantContent(t, dir, Name+".1", text)
		})
	}
}

func TestIgnoreFile(t *testing.T) {
	t.Parallel()
	for before, added := range map[string]string{
		"":                                 "flyway/keys/\n",
		"a\n":                              "flyway/keys/\n",
		"a":                                "\nflyway/keys/\n",
		"a\r\n":                            "flyway/keys/\r\n",
		"a\r\nb":                           "\r\nflyway/keys/\r\n",
		"\xe9\n":                           "flyway/keys/\n",
		"# flyway/keys/\n flyway/keys/\n":  "flyway/keys/\n",
		"flyway/keys/":                     "",
		"a\r\nflyway/keys/ \r\nb\r\n":      "",
		byteOrderMark + "flyway/keys/\r\n": "",
	} {
		dir := t.TempDir()
		plant(t, dir, ignoreFile, before)
		wantKey(t, 1)(Ensure(dir, seed(1)))
		wantKey(t, 2)(Replace(dir, seed(2)))
		wantContent(t, dir, ignoreFile, before+added)
		if _, err := exec.LookPath("git"); err != nil {
			continue
		}
		for _, args := range [][]string{{"init", "-q"}, {"check-ignore", Name}} {
			git := exec.CommandContext(t.Context(), "git", args...)
			git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
			if out, err := git.CombinedOutput(); err != nil {
				t.Errorf("after %q, git %s: %v\n%s", before, args, err, out)
			}
		}
	}
}

func TestSymlinksAreRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a symlink needs a privilege")
	}
	for _, name := range []string{"flyway", folder, Name, ignoreFile} {
		dir := t.TempDir()
		wantKey(t, 1)(Ensure(dir, seed(1)))
		path := filepath.Join(dir, name)
		must(t, os.Rename(path, path+"-real"))
		must(t, os.Symlink(filepath.Base(path)+"-real", path))
		_, ensureErr := Ensure(dir, seed(2))
		_, replaceErr := Replace(dir, seed(2))
		if !errors.Is(ensureErr, disk.ErrNotRegular) || !errors.Is(replaceErr, disk.ErrNotRegular) {
			t.Errorf("%s: got errors %v and %v", name, ensureErr, replaceErr)
		}
		wantContent(t, dir, Name, pemOf(t, 1))
	}
}
