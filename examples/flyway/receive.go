package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func (a *app) receiveCommand() *cobra.Command {
	var branches bool
	cmd := &cobra.Command{
		Use:   "receive [file]",
		Short: "Verify and store a file that was handed over, or what branches offer",
		Long: `Store a signal or an agreement if it is valid. The file - is standard input.
With --branches, store the signals that branches and pull requests offer at the origin
remote. Nothing is merged or committed. The exit status is 1 if the file, or a branch,
is refused. A pull request does not count, since its ref outlives its closing.`,
		Example: "  flyway receive attachment.yaml\n  flyway receive --branches",
		Args: func(cmd *cobra.Command, args []string) error {
			if !branches {
				return one("a file or - (or else --branches)")(cmd, args)
			}
			if len(args) > 0 {
				return errors.New("give a file or --branches, not both")
			}
			return nil
		},
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			if branches {
				return a.receiveBranches(ctx, m)
			}
			return a.receiveFile(ctx, m, args[0])
		}),
	}
	cmd.Flags().BoolVar(&branches, "branches", false, "take the signals on offer at the origin remote")
	return cmd
}

func (a *app) receiveFile(ctx context.Context, m *flyway.Murmuration, name string) (report, error) {
	data, err := a.readFile(name)
	if err != nil {
		return nil, err
	}
	signal, stored, err := m.Inbox().Receive(ctx, data)
	if err == nil {
		return receiveReport{signal.ID(), a.path(signal.Path()), stored, signal}, nil
	}
	if _, refused := errors.AsType[*inbox.Refusal](err); !refused {
		return nil, err
	}
	if errors.Is(err, inbox.ErrMalformed) {
		switch file, err := m.ReceiveAgreement(ctx, data); {
		case err == nil:
			file.Path = a.path(file.Path)
			return receivedAgreement{file}, nil
		case !errors.Is(err, agreement.ErrNotAgreement):
			return nil, err
		}
	}
	return a.verify(ctx, m, name, data) // which says why it is not valid
}

type receivedAgreement struct{ *inbox.Materialized }

func (r receivedAgreement) print(p *printer) {
	if r.Created {
		p.linef("Received agreement %s", r.ID)
	} else {
		p.linef("Agreement %s is already on file", r.ID)
	}
	p.linef("  file: %s", r.Path)
	if len(r.Unsigned) > 0 {
		p.linef("It is incomplete, and not in force: not signed by %v", r.Unsigned)
	}
}

type receiveReport struct {
	ID       string         `json:"id"`
	Path     string         `json:"path"`
	Stored   bool           `json:"stored"`
	Envelope *flyway.Signal `json:"envelope"`
}

func (r receiveReport) print(p *printer) {
	if !r.Stored {
		p.linef("The %s %s from %s is already on file", r.Envelope.Kind(), r.ID, r.Envelope.From())
		return
	}
	p.linef("Received %s %s from %s", r.Envelope.Kind(), r.ID, r.Envelope.From())
	p.linef("  wrote %s", r.Path)
}

func (a *app) receiveBranches(ctx context.Context, m *flyway.Murmuration) (report, error) {
	offers, err := git.New(git.Options{Logger: a.logger()}).ReceiveBranches(ctx, m.Inbox(), a.path("."))
	if err != nil && len(offers) == 0 {
		return nil, err
	}
	r := offersReport{Offers: offers, err: err}
	for _, o := range offers {
		r.Stored += len(o.Stored)
	}
	return r, nil
}

type offersReport struct {
	Offers []git.Offer `json:"offers"`
	Stored int         `json:"storedCount"`
	err    error
}

func (r offersReport) failed() bool {
	return r.err != nil || slices.ContainsFunc(r.Offers, func(o git.Offer) bool { return !o.Valid && strings.HasPrefix(o.Ref, "refs/heads/") })
}

func (r offersReport) warnings() []string {
	if r.err == nil {
		return nil
	}
	return []string{"not every offer was read: " + r.err.Error()}
}

func (r offersReport) print(p *printer) {
	for _, o := range r.Offers {
		p.linef("%s: %s", inert(o.Ref), validity(o.Valid))
		printFindings(p, &o.Verdict)
		for _, signal := range o.Stored {
			p.linef("  wrote %s", signal.Path())
		}
	}
	p.linef("Received %s from %s", count(r.Stored, "new signal"), count(len(r.Offers), "offer"))
	if r.Stored > 0 {
		p.linef("Commit and push flyway/inbox, so that the senders see them accepted.")
	}
}
