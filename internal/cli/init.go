package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/peers"
)

func (a *app) initCommand() *cobra.Command {
	var req ops.InitRequest
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create this murmuration's key and identity",
		Long: `Create this murmuration's key and identity, or finish an interrupted init.
The key goes in flyway/keys/, which git is told to ignore: back it up yourself.
In an existing murmuration, publish the signed profile that asks peers for notices,
if it has none: upgrade every clone and replica first.
With only --inbox-url, change where an existing murmuration takes signals.`,
		Example: `  flyway init --repo-url https://github.com/acme/ops --source-name Ops
  flyway init --did did:web:ops.example.org --source-name Ops --inbox-url https://ops.example.org/flyway/inbox`,
		Args: cobra.NoArgs,
	}
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := refuseUnexpanded(a.workspace.Dir, a.workspace.Dir); err != nil {
			return err
		}
		req.SetInbox = cmd.Flags().Changed("inbox-url")
		r, err := a.workspace.Init(ctx, req)
		return present(a, func(p *printer, r *ops.InitReport) { a.printInit(p, r, req.Force) }, r, err)
	})
	f := cmd.Flags()
	f.StringVar(&req.RepoURL, "repo-url", "", "this repository's `URL` (default: the git remote)")
	f.StringVar(&req.DID, "did", "", "any did:web, in place of --repo-url")
	f.StringVar(&req.SourceName, "source-name", "", "what peers will call you")
	f.StringVar(&req.Mode, "mode", "", "persistent, interactive, async or ephemeral (default interactive)")
	f.StringVar(&req.InboxURL, "inbox-url", "", "the HTTPS `URL` at which you take signals")
	f.BoolVar(&req.Force, "force", false, "as key rotate --lost: peers must recognize you again with --force")
	choices(cmd, "mode", ops.Modes...)
	return cmd
}

func (a *app) printInit(p *printer, r *ops.InitReport, forced bool) {
	var verb string
	var next []string
	switch r.Outcome {
	case ops.InboxChanged:
		verb = "Updated"
		next = []string{"Publish .well-known/did.json; peers see the change when they recognize you again."}
	case ops.ProfilePublished:
		verb = "Published the profile of"
		next = []string{"Nothing else changed. Commit and publish flyway/profile.json; " +
			"peers send notices once they sync or recognize you again."}
	case ops.Initialized:
		verb = "Initialized"
		advice := a.commitAdvice()
		if forced {
			advice += " Peers must recognize you again, with --force."
		}
		next = append([]string{advice}, publishingNotes(r.DID())...)
	}
	p.linef("%s %s", verb, r.DID())
	printIdentity(p, r.Name(), r.Mode(), r.Fingerprint(), r.InboxURL())
	for _, line := range next {
		p.linef("%s", line)
	}
}

// commitAdvice says what to commit and what to back up, which depends on where the key is.
func (a *app) commitAdvice() string {
	if a.workspace.Key != nil {
		return "Commit .well-known/ and flyway/. Back up the key, which flyway has not stored."
	}
	if file := a.workspace.KeyPath(); file != "" {
		return "Commit .well-known/ and flyway/. Back up " + file + "."
	}
	return "Commit .well-known/, flyway/ and .gitignore, as flyway sync --git does. " +
		"Back up flyway/keys/, which git ignores."
}

// publishingNotes are lines that say where peers will look for an identity. On
// github.com, pushing is enough.
func publishingNotes(id flyway.DID) []string {
	if _, _, onGitHub := id.GitHubRepo(); onGitHub {
		return nil
	}
	base := "https://" + strings.Replace(id.Path(), "%3A", ":", 1) + "/"
	notes := []string{
		"Peers can recognize you by your repository's git URL. For them to do so by DID, serve:",
		"  .well-known/did.json at " + base + ".well-known/did.json",
		"  flyway/, but never flyway/keys/, at " + base + "flyway/",
	}
	if strings.Contains(id.Path(), "/") {
		notes = append(notes, "  for other did:web software, an up-to-date copy of did.json at "+base+"did.json")
	}
	return append(notes, "GitHub Pages serves .well-known/ only if a file named .nojekyll is beside it.")
}

func printIdentity(p *printer, name string, mode peers.Mode, fingerprint, inboxURL string) {
	p.linef("  source:      %s (%s)", name, mode)
	p.linef("  fingerprint: %s", fingerprint)
	if inboxURL != "" {
		p.linef("  inbox:       %s", inboxURL)
	}
}
