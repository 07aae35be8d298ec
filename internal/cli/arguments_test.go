package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// eachValueFlag calls visit for each flag that takes a value, in each command.
func eachValueFlag(cmd *cobra.Command, visit func(*cobra.Command, *pflag.Flag)) {
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if f.NoOptDefVal == "" {
				visit(cmd, f)
			}
		})
	}
	for _, sub := range cmd.Commands() {
		eachValueFlag(sub, visit)
	}
}

func TestEveryFlagKeepsToTheRules(t *testing.T) {
	t.Parallel()
	flagLike := []string{
		"--help", "-h", "--", "--json", "--transport=none", "--title=two words", "--dryrun", "--DRY_RUN", "-json",
		"-C../ops", "—help", "–dry-run",
	}
	values := []string{
		"-", "- a bullet", "-5%", "-1", "---", "-- Ana", "--force is what they used", "text",
		"-sdWUAjH_VUrT6558aCpmE7bo11OB0KjRWtC_UMtTGY",
	}
	eachValueFlag(newApp(nil, io.Discard, io.Discard).rootCommand(), func(cmd *cobra.Command, f *pflag.Flag) {
		want := func(cause string, args ...string) {
			err := checkFlags(cmd, args)
			if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
				t.Errorf("%s %q: got %v, want %q", cmd.CommandPath(), args, err, cause)
			}
		}
		flag := "--" + f.Name
		for _, word := range flagLike {
			want("write "+flag+"=", flag, word)
			want("", flag+"="+word)
			want("", "--", flag, word)
		}
		for _, word := range values {
			want("", flag, word)
		}
		want("", flag, "one", flag+"=one")
		if f.Value.Type() == "stringArray" {
			want("", flag, "one", flag, "two")
		} else {
			want("given twice", flag, "one", flag, "two")
		}
	})
}

func TestSlipsAreWrongUsage(t *testing.T) {
	t.Parallel()
	for line, cause := range map[string]string{
		"-C|--json|status":                        "write --repo-dir=--json",
		"status|-C|elsewhere":                     "--repo-dir is given twice",
		"mend|--dry-run|--dry-run=false":          "--dry-run is given twice",
		"threads|--peer| ":                        "--peer is empty",
		"verify|x|--fingerprint|":                 "--fingerprint is empty",
		"key|rotate|--stolen|--disown|":           "--disown is empty",
		"propose|b|--amends|":                     "--amends is empty",
		"propose|b|--deadline=":                   "--deadline is empty",
		"tension|b|--idempotency-key||--json":     "--idempotency-key is empty",
		"tension|b|--effect|--relevance=a secret": "write --effect=--relevance=...",
		"recognize|":                              "argument 1 is empty",
	} {
		var out strings.Builder
		args := append([]string{"-C", t.TempDir()}, strings.Split(line, "|")...)
		status := newApp(nil, &out, &out).run(t.Context(), args)
		if status != exitUsage || !strings.Contains(out.String(), cause) {
			t.Errorf("%s: status %d\n%s", line, status, &out)
		}
	}
}
