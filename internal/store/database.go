package store

import (
	"context"
	"time"
)

// A database is all that differs between SQLite and PostgreSQL.
type database interface {
	copier

	// reading may be used by any goroutine, and writing only by the committer.
	reading() querier
	writing() runner

	// begin starts a transaction that excludes every other writer, in every process.
	begin() error
	// began returns the transaction's time, once it has run a query.
	began() time.Time
	// commit returns when the transaction is on disk. With wake, the other processes hear of it.
	commit(wake bool) error
	rollback()
	// connections counts those that have been made for writing. Each new one may lead to an older copy of the data.
	connections() int

	// schemaVersion returns how many migrations have run.
	schemaVersion() (int, error)
	// migrateTo runs one migration inside the open transaction.
	migrateTo(version int, migration string) error

	// enlist makes this process alive to the others.
	enlist() error
	// alive reports whether a process could still send what it has claimed. In doubt it says yes.
	alive(owner string) bool
	// gateways returns how many enlisted processes run.
	gateways() (int, error)
	// sweep does the upkeep that alive and the clock need.
	sweep() error

	// hindrance names the process or the disk that keeps others from writing, if it finds one.
	hindrance() error

	// watch calls woken whenever another process may have committed with wake, until ctx ends.
	watch(ctx context.Context, woken func())
	// lock waits for a named lock, which is passed on if this process dies.
	lock(ctx context.Context, name string) (unlock func(), err error)

	close() error
}

// A querier runs SQL that has ? for each argument.
type querier interface {
	// each calls read for every row, until it fails.
	each(read func(scanner) error, query string, args ...any) error
}

// A runner is a querier that also writes.
type runner interface {
	querier
	exec(query string, args ...any) (changed int64, err error)
	// queue is exec whose failure may be reported by a later statement of the transaction.
	queue(query string, args ...any) error
}

// A scanner reads one row.
type scanner interface{ Scan(into ...any) error }
