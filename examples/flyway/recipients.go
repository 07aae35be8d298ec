package main

import (
	"context"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
)

// senderToAll is sender for a command that takes several peers: the first goes in
// to, and the rest in also.
func (a *app) senderToAll(cmd *cobra.Command, to *address, also *[]string, send func(context.Context, *flyway.Murmuration) (report, error)) *cobra.Command {
	check := cmd.Args
	a.sender(cmd, to, send).Args = check
	cmd.RunE = a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
		if len(args) > 0 {
			to.Peer, *also = args[0], args[1:]
		}
		return send(ctx, m)
	})
	return cmd
}

// recipients resolves several <peer> arguments, each with its own route, before
// anything is signed. Whether they must be recognized is for the library to say.
func (a *app) recipients(ctx context.Context, m *flyway.Murmuration, args []string, transport, key string) ([]flyway.Recipient, *flyway.SendOptions, error) {
	var to []flyway.Recipient
	for _, arg := range args {
		peer, err := a.peer(ctx, m, arg)
		if err != nil {
			return nil, nil, err
		}
		route, err := a.route(transport, peer.folder)
		if err != nil {
			return nil, nil, err
		}
		to = append(to, flyway.Recipient{DID: peer.did, Via: route.Via})
	}
	if len(args) > 0 {
		return to, &flyway.SendOptions{IdempotencyKey: key}, nil
	}
	opts, err := a.route(transport, "")
	if err == nil {
		opts.IdempotencyKey = key
	}
	return nil, opts, err
}
