package main

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver is the importer's choice

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// open returns the murmuration, and a function that releases it.
func open(ctx context.Context, c config, log *slog.Logger) (*flyway.Murmuration, func(), error) {
	opts := flyway.Options{Dir: c.dir, AllowPrivate: c.allowPrivate, Logger: log}
	if c.database == "" {
		m, err := openOrInit(ctx, c, opts)
		return m, func() { _ = m.Close() }, err
	}
	if c.did == "" {
		return nil, nil, errors.New("-did is required with a database, where it names the murmuration")
	}
	db, err := sql.Open("pgx", c.database)
	if err != nil {
		return nil, nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	var m *flyway.Murmuration
	if opts.Store, err = postgres.Open(ctx, db, c.did); err == nil {
		m, err = openOrInit(ctx, c, opts)
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return m, func() { _ = db.Close() }, nil
}

// openOrInit is safe when replicas start together: one creates, the rest open.
func openOrInit(ctx context.Context, c config, opts flyway.Options) (*flyway.Murmuration, error) {
	if c.did == "" {
		return flyway.Open(ctx, opts)
	}
	id, err := flyway.ParseDID(c.did)
	if err != nil {
		return nil, err
	}
	profile := flyway.Profile{DID: id, Name: c.name, Mode: peers.Persistent}
	if c.url != "" {
		profile.InboxURL = strings.TrimSuffix(c.url, "/") + "/flyway/inbox"
	}
	m, err := flyway.Init(ctx, opts, profile)
	if errors.Is(err, peers.ErrInitialized) {
		return flyway.Open(ctx, opts)
	}
	return m, err
}
