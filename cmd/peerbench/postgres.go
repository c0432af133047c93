package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

var (
	pgPool = flag.Int("pg-pool", 32, "PostgreSQL: connections")
	pgTx   = flag.Bool("pg-tx", false, "PostgreSQL: claim and advance in one transaction (one commit a hop, not two)")
)

func init() {
	peers["postgres"] = peer{"postgres", "1 node, fsync and synchronous_commit on", startPostgres}
}

const (
	pgSchema = `
		CREATE TABLE orders (id bigint PRIMARY KEY, state int NOT NULL,
			claimed bool NOT NULL DEFAULT false, payload bytea NOT NULL);
		CREATE INDEX ON orders (state, id) WHERE NOT claimed`
	pgNext    = `ARRAY(SELECT id FROM orders WHERE state = $1 AND NOT claimed ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED)`
	pgClaim   = `UPDATE orders SET claimed = true WHERE id = ANY(` + pgNext + `) RETURNING payload`
	pgLock    = `SELECT payload FROM orders WHERE state = $1 AND NOT claimed ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED`
	pgTake    = `DELETE FROM orders WHERE id = ANY(` + pgNext + `) RETURNING payload`
	pgInsert  = `INSERT INTO orders (id, state, payload) VALUES ($1, 0, $2)`
	pgSubmit  = `INSERT INTO orders (id, state, payload) SELECT unnest($1::bigint[]), 0, unnest($2::bytea[])`
	pgAdvance = `UPDATE orders SET state = state + 1, claimed = false,
		payload = ($2::bytea[])[array_position($1::bigint[], id)] WHERE id = ANY($1)`
)

// postgres keeps orders in one table. Idle workers are woken in-process, which
// is cheaper than the LISTEN/NOTIFY or polling that separate processes need.
type postgres struct {
	*pgxpool.Pool
	wake [bench.ClosedStage + 1]chan struct{}
}

func startPostgres(ctx context.Context, r *run) (any, error) {
	r.stopSignal = syscall.SIGQUIT // immediate shutdown, children and shared memory too
	if os.Geteuid() == 0 {         // PostgreSQL does not run as root
		u, err := user.Lookup("nobody")
		if err != nil {
			return nil, err
		}
		uid, _ := strconv.Atoi(u.Uid)
		gid, _ := strconv.Atoi(u.Gid)
		r.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(r.dir, uid, gid); err != nil {
			return nil, err
		}
	}
	binary, err := filepath.EvalSymlinks(r.binary)
	if err != nil {
		return nil, err
	}
	if err := r.command(filepath.Join(filepath.Dir(binary), "initdb"),
		"-D", "data", "-U", "bench", "-A", "trust", "--no-locale", "--no-sync").Run(); err != nil {
		return nil, fmt.Errorf("initdb: %w", err)
	}
	syscall.Sync() // so that initdb's writes are not flushed during the measurement
	args := []string{"-D", "data", "-k", r.dir}
	for _, setting := range []string{
		"listen_addresses=", "fsync=on", "synchronous_commit=on", "shared_buffers=512MB", "max_wal_size=4GB",
		"autovacuum_naptime=1s", "autovacuum_vacuum_cost_delay=0", "jit=off",
		// A queue's statistics are always stale: keep the plans on the indexes.
		"enable_seqscan=off", "enable_bitmapscan=off", "enable_sort=off", "plan_cache_mode=force_generic_plan",
	} {
		args = append(args, "-c", setting)
	}
	if err := r.launch(append(args, "-p", "5432")...); err != nil { // only names the socket file
		return nil, err
	}
	p := &postgres{}
	for i := range p.wake {
		p.wake[i] = make(chan struct{}, r.workers)
	}
	if p.Pool, err = pgxpool.New(ctx, fmt.Sprintf("host='%s' port=5432 user=bench dbname=postgres pool_max_conns=%d", r.dir, *pgPool)); err != nil {
		return nil, err
	}
	r.onShutdown(p.Close)
	if err := await(ctx, p.Ping); err != nil {
		return nil, err
	}
	_, err = p.Exec(ctx, pgSchema)
	return p, err
}

func entries(rows pgx.Rows, err error) ([]bench.Payload, error) {
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (bench.Payload, error) {
		var payload []byte
		err := row.Scan(&payload)
		return payload, err
	})
}

func columns(batch []bench.Payload) (ids []int64, payloads [][]byte) {
	for _, e := range batch {
		ids, payloads = append(ids, int64(e.ID())), append(payloads, e)
	}
	return ids, payloads
}

func (p *postgres) signal(stage int) {
	select {
	case p.wake[stage] <- struct{}{}:
	default:
	}
}

// await waits until the stage may have work.
func (p *postgres) await(ctx context.Context, stage int) {
	select {
	case <-p.wake[stage]:
	case <-time.After(50 * time.Millisecond):
	case <-ctx.Done():
	}
}

func (p *postgres) Pair(ctx context.Context, e bench.Payload) (bench.Payload, error) {
	if _, err := p.Exec(ctx, pgInsert, int64(e.ID()), []byte(e)); err != nil {
		return nil, err
	}
	for { // a take finds nothing when others lock every row of its snapshot
		var payload []byte
		if err := p.QueryRow(ctx, pgTake, 0, 1).Scan(&payload); !errors.Is(err, pgx.ErrNoRows) {
			return payload, err
		}
	}
}

func (p *postgres) Submit(ctx context.Context, orders []bench.Payload) error {
	ids, payloads := columns(orders)
	_, err := p.Exec(ctx, pgSubmit, ids, payloads)
	p.signal(0)
	return err
}

func (p *postgres) Advance(ctx context.Context, stage, limit int) error {
	p.await(ctx, stage)
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var claimed []bench.Payload
	var claim, advance pgx.Batch
	query := pgClaim
	if *pgTx {
		claim.Queue("BEGIN")
		query = pgLock
	}
	claim.Queue(query, stage, limit).Query(func(rows pgx.Rows) (err error) {
		claimed, err = entries(rows, nil)
		return err
	})
	if err := conn.SendBatch(ctx, &claim).Close(); err != nil {
		return err
	}
	if len(claimed) == limit {
		p.signal(stage) // there may be more
	}
	if len(claimed) > 0 {
		for i, e := range claimed {
			claimed[i] = e.Advanced()
		}
		ids, payloads := columns(claimed)
		advance.Queue(pgAdvance, ids, payloads)
		defer p.signal(stage + 1)
	}
	if *pgTx {
		advance.Queue("COMMIT")
	}
	if advance.Len() == 0 {
		return nil
	}
	return conn.SendBatch(ctx, &advance).Close()
}

func (p *postgres) Collect(ctx context.Context, limit int) ([]bench.Payload, error) {
	p.await(ctx, bench.ClosedStage)
	closed, err := entries(p.Query(ctx, pgTake, bench.ClosedStage, limit))
	if len(closed) == limit {
		p.signal(bench.ClosedStage)
	}
	return closed, err
}

func (p *postgres) Count(ctx context.Context) (n int64, err error) {
	err = p.QueryRow(ctx, "SELECT count(*) FROM orders").Scan(&n)
	return n, err
}
