package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/mantodb/manto/internal/proctest"
)

// forgetfulBroker can be started again from an earlier state of its log, as a replica is that wins an unclean election.
type forgetfulBroker struct {
	*fixture
	cluster      *kfake.Cluster
	dir, earlier string
}

// newForgetfulBroker has the view ks.total read the messages 1, 10 and 100, of which the earlier state has only the first.
func newForgetfulBroker(t *testing.T) *forgetfulBroker {
	b := &forgetfulBroker{fixture: newNode(t), dir: t.TempDir(), earlier: t.TempDir()}
	b.broker = fmt.Sprintf("127.%d.%d.%d:0", 100+rand.IntN(100), rand.IntN(256), 1+rand.IntN(254))
	b.start(b.dir)
	b.must(b.cluster.CreateTopic("numbers", 1, nil))
	b.produce(b.client(), "numbers", 0, "1")
	b.cluster.Close()
	b.must(os.CopyFS(b.earlier, os.DirFS(b.dir)))
	b.start(b.dir)
	b.produce(b.client(), "numbers", 0, "10", "100")
	b.sql("CREATE TABLE ks.queue (n int) " + b.engine("numbers", "TSV") + `;
		CREATE MATERIALIZED VIEW ks.total AS SELECT sum(n) AS n FROM ks.queue`)
	b.await("SELECT n FROM ks.total", "111")
	return b
}

func (b *forgetfulBroker) start(dir string) {
	b.cluster = b.startBroker(kfake.DataDir(dir), kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		return net.Listen(network, b.broker)
	}))
}

func (b *forgetfulBroker) pause() {
	b.sql("DETACH TABLE ks.queue")
	b.await("SELECT DISTINCT state FROM system.kafka_consumers", "detached")
}

func TestOffsetsThatAreGivenOutAgainAreReadAgain(t *testing.T) {
	b := newForgetfulBroker(t)
	b.pause()
	b.cluster.Close()
	b.start(b.earlier)
	b.cluster.ShufflePartitionLeaders()
	b.produce(b.client(), "numbers", 0, "1000", "10000", "100000")
	b.node.Restart()
	b.sql("ATTACH TABLE ks.queue")
	b.await("SELECT n FROM ks.total", "111111")
	b.await("SELECT state, next_offset, last_error[:32] FROM system.kafka_consumers", "running,4,Kafka has lost offsets 1 to 2 of")

	b.node.Restart()
	b.produce(b.client(), "numbers", 0, "1000000")
	b.await("SELECT n FROM ks.total", "1111111")
}

func TestGoingBackWithinAnEpochStopsThePipeline(t *testing.T) {
	b := newForgetfulBroker(t)
	b.pause()
	b.cluster.Close()
	b.start(b.earlier)
	b.sql("ATTACH TABLE ks.queue")
	b.await("SELECT last_error[:14] FROM system.kafka_consumers", "Kafka has lost")
	b.produce(b.client(), "numbers", 0, "1000", "10000", "100000")
	b.await("SELECT state, last_error LIKE '%no leader epoch%FROM EARLIEST' FROM system.kafka_consumers", "stopped,t")
	b.sql("ATTACH TABLE ks.queue FROM EARLIEST")
	b.await("SELECT n FROM ks.total", "111112")
}

func TestTLSAndSASL(t *testing.T) {
	f, dir := newNode(t), t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	proctest.IssueCertificate(t, "127.0.0.1", certFile, keyFile)
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	f.must(err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	both := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
	f.startBroker(kfake.SeedTopics(1, "numbers"), kfake.TLS(both), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "ada", "secret"), kfake.Superuser("SCRAM-SHA-512", "ada", "secret"))
	f.produce(f.client(kgo.DialTLSConfig(both), kgo.SASL(plain.Auth{User: "ada", Pass: "secret"}.AsMechanism())), "numbers", 0, "7")

	trust := fmt.Sprintf(", kafka_ssl_ca_location = '%s'", certFile)
	settings := trust + fmt.Sprintf(`, kafka_security_protocol = 'sasl_ssl', kafka_ssl_certificate_location = '%s', kafka_ssl_key_location = '%s',
		kafka_sasl_mechanism = 'PLAIN', kafka_sasl_username = 'ada', kafka_sasl_password = 'secret'`, certFile, keyFile)
	for name, settings := range map[string]string{
		"plain": settings, "scram": strings.Replace(settings, "PLAIN", "SCRAM-SHA-512", 1),
		"mistyped": strings.Replace(settings, "'secret'", "'secert'", 1), "wary": strings.TrimPrefix(settings, trust),
	} {
		f.sql(fmt.Sprintf("CREATE TABLE ks.%s (n int) %s; CREATE MATERIALIZED VIEW ks.%[1]s_total AS SELECT sum(n) AS n FROM ks.%[1]s",
			name, strings.Replace(f.engine("numbers", "CSV"), "'manto'", "'"+name+"'", 1)+settings))
	}
	f.sql("INSERT INTO ks.plain (n) VALUES (10)")
	f.await("SELECT p.n, s.n FROM ks.plain_total p, ks.scram_total s", "17,17")
	f.await("SELECT table_name, last_error LIKE '%unknown authority%' FROM system.kafka_consumers WHERE state = 'retrying' ORDER BY 1",
		"mistyped,f; wary,t")
}
