package node_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/mantodb/manto/internal/activity"
	"github.com/mantodb/manto/internal/proctest"
)

func TestMetricsCoverEachLayer(t *testing.T) {
	node := proctest.Start(t)
	node.Manto("shell", "-e", `CREATE DATABASE ks; CREATE TABLE ks.t (k int PRIMARY KEY); INSERT INTO ks.t (k) VALUES (1); CACHE TABLE ks.t;
		CREATE TABLE ks.queue (k int) ENGINE = Kafka('`+node.Host+`:1', 't', 'g', 'CSV');
		CREATE MATERIALIZED VIEW ks.load TO ks.t AS SELECT k FROM ks.queue`)
	node.Restart() // so that there are copies and pipelines when the collectors are registered
	node.Manto("shell", "-e", "INSERT INTO ks.t (k) VALUES (2); CACHE TABLE ks.t")
	for _, want := range []string{
		`manto_statement_seconds_count{kind="insert",language="cql"} 1`, "manto_raft_leaders 1", "manto_storage_disk_bytes",
		`manto_column_copy_lag_seconds{keyspace="ks",table="t"}`, `manto_kafka_failing{keyspace="ks",partition="-1",topic="",view="load"} 1`,
	} {
		t.Log("looking for", want)
		eventually(t, func() bool {
			answer, err := node.Open(t.Context(), http.MethodGet, "/metrics", nil)
			if err != nil {
				t.Fatal(err)
			}
			defer answer.Close()
			text, _ := io.ReadAll(answer)
			return strings.Contains(string(text), want)
		})
	}
}

func TestARunningQueryCanBeCancelled(t *testing.T) {
	node, failure := proctest.Start(t), make(chan error)
	go func() {
		_, err := proctest.Run(t, "shell", "--sql", "--host", node.Host, "-e", "SELECT sum(hash(i)) FROM range(1000000000000) AS r(i)")
		failure <- err
	}()
	var running []*activity.Run
	eventually(t, func() bool {
		return node.Call(t.Context(), http.MethodGet, "/api/queries/running", nil, &running) == nil && len(running) == 1
	})
	if listed := node.Manto("queries"); !strings.Contains(listed, "range(?)") {
		t.Errorf("the list is\n%s", listed)
	}
	node.Manto("queries", "--cancel", strconv.FormatInt(running[0].ID, 10))
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "cancelled") {
		t.Errorf("the query ended with %v", err)
	}
}
