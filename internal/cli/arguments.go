package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// This file has the rules that keep a slip on the command line, such as an unset shell
// variable, from being signed or passed over. They are the same for every command.

// checkFlags refuses what the parser of flags would take in another sense than it was
// meant, or would drop. It leaves all other mistakes to that parser.
func checkFlags(cmd *cobra.Command, args []string) error {
	cmd.InitDefaultHelpFlag()
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(cmd.LocalFlags())
	flags.AddFlagSet(cmd.InheritedFlags())
	if err := refuseFlagsAsValues(flags, args); err != nil {
		return err
	}
	return refuseLostValues(flags, args)
}

// flagShape matches a word that reads as a flag, whether or not there is such a flag, and
// also with the dash that a word processor makes of two. A sentence, a bullet, "-5%" and
// "-" do not match. Nor does a fingerprint or a digest, which may start with a dash but is longer.
var flagShape = regexp.MustCompile(`^(--$|-\?$|-C[./~]|[-–—]{1,2}[A-Za-z][\w-]{0,31}(=|$))`)

// flagIn returns the start of a flag that a value is or holds, or "". In a command that was pasted
// from a document, a no-break space may have joined a flag to the word before it.
func flagIn(value string) string {
	isPasted := func(r rune) bool { return r > unicode.MaxASCII && unicode.IsSpace(r) }
	for i, part := range strings.FieldsFunc(value, isPasted) {
		start := flagShape.FindString(strings.TrimSpace(part))
		if start != "" && (i == 0 || strings.HasPrefix(start, "--")) {
			return start
		}
	}
	return ""
}

// refuseFlagsAsValues refuses a flag that stands where the value of another was left out.
func refuseFlagsAsValues(flags *pflag.FlagSet, args []string) error {
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		alone := flags.ParseAll(args[i:i+1], func(*pflag.Flag, string) error { return nil })
		lacking, takesNext := errors.AsType[*pflag.ValueRequiredError](alone)
		if !takesNext {
			continue
		}
		i++
		if lacking.GetFlag().Name == "without" && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			return errors.New("--without takes one party: repeat it for each, and put any other peer before it")
		}
		if start := flagIn(args[i]); start != "" {
			if start != args[i] {
				start += "..." // the rest may be a secret, or need quotes
			}
			const format = "--%s needs a value, but is followed by %s, which reads as a flag; " +
				"if that is the value, write --%[1]s=%[2]s"
			return fmt.Errorf(format, lacking.GetFlag().Name, start)
		}
	}
	return nil
}

// textFlags may be empty. The library judges their text. A proposal's title and body are not
// among them, because an amendment would put its defaults in their place.
var textFlags = []string{
	"conditions", "effect", "relevance", "proposed-owner", "reason", "concern", "transfer-to", "note", "inbox-url",
}

// refuseLostValues refuses an empty value, which would turn a check or a filter off, and a
// second value that would replace the first.
func refuseLostValues(flags *pflag.FlagSet, args []string) (refusal error) {
	given := map[string]string{}
	_ = flags.ParseAll(args, func(f *pflag.Flag, value string) error {
		_, repeatable := f.Value.(pflag.SliceValue)
		earlier, repeated := given[f.Name]
		given[f.Name] = value
		switch {
		case strings.TrimSpace(value) == "" && !slices.Contains(textFlags, f.Name):
			refusal = fmt.Errorf("--%s is empty", f.Name)
		case repeated && !repeatable && value != earlier:
			refusal = fmt.Errorf("--%s is given twice, with different values, but takes only one", f.Name)
		}
		return refusal
	})
	return refusal
}

// refuseEmptyOperands lets only the query of discover be empty, since that is free text.
func refuseEmptyOperands(cmd *cobra.Command, args []string) error {
	empty := slices.IndexFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" })
	if empty >= 0 && cmd.Name() != "discover" {
		return ops.Usagef("argument %d is empty", empty+1)
	}
	return nil
}
