package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/people"
)

func (a *app) peopleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "people",
		Short: "Name the people who must approve what binds you",
		Long: `Name your people by their SSH keys, and say how many must approve. Your key alone can then
talk, but cannot bind you, and peers and auditors check that for themselves.`,
		Example: "  flyway people set allowed_signers --require 2\n  flyway people list",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return ops.Usagef("say what to do: set or list") },
	}
	cmd.AddCommand(a.setPeopleCommand(), a.listPeopleCommand())
	return cmd
}

func (a *app) setPeopleCommand() *cobra.Command {
	var req ops.SetPeopleRequest
	cmd := &cobra.Command{
		Use:   "set <file>",
		Short: "Draft a new rule, which comes with a new key",
		Long: `Read everyone who may approve from a file in OpenSSH's allowed_signers format: on each line,
a name and a public key. Names are published, so they may be handles.

This drafts a rotation. Enough of the new people must approve it, and enough of the present
ones unless the recovery key stands in for them. Until then this clone signs only endings.
To remove the rule, give an empty file and --require 0.`,
		Example: "  flyway people set allowed_signers --require 2 --recovery-key ../recovery.key",
		Args:    one("the file"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.File = args[0]
			r, err := s.SetPeople(ctx, req)
			return a.presentRotation(r, err, req.NewKeyFile)
		}),
	}
	f := cmd.Flags()
	f.IntVar(&req.Require, "require", 0, "how many of the people must approve")
	f.StringVar(&req.RecoveryKeyFile, "recovery-key", "",
		"the `FILE` of your recovery key, or - for standard input; required if you have one")
	newKeyFlag(cmd, &req.NewKeyFile)
	required(cmd, "require")
	return cmd
}

func (a *app) listPeopleCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "list [peer]",
		Short:             "Show who approves for you, or for a peer as far as you follow it",
		Example:           "  flyway people list\n  flyway people list Design",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completePeers,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			r, err := s.People(ctx, append(args, "")[0])
			return present(a, printPeople, r, err)
		}),
	}
}

func printPeople(p *printer, r *ops.PeopleReport) {
	if r.Required == 0 {
		p.linef("%s names no people, so its key alone binds it.", r.DID)
		return
	}
	p.linef("%s requires the approval of %d of these %d:", r.DID, r.Required, len(r.People))
	printPersons(p, "  ", r.People)
}

// printPersons gives each key's fingerprint, which a person can compare with that of ssh-keygen -l.
func printPersons(p *printer, margin string, all []people.Person) {
	for _, person := range all {
		p.linef("%s- %s", margin, person.Name)
		for _, key := range person.Keys {
			p.linef("%s    %s", margin, people.DescribeKey(key))
		}
	}
}

// printApprovers names the people who approved something, if any did.
func printApprovers(p *printer, lead string, names []string) {
	if len(names) > 0 {
		p.linef("%s %s", lead, strings.Join(names, ", "))
	}
}
