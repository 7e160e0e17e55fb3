package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	krb5 "github.com/jcmturner/gokrb5/v8/client"
	krb5config "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/mantodb/manto/internal/cqlerr"
)

// Security says how to encrypt and to log in. Its files must be on every node.
type Security struct {
	Protocol, Mechanism       string
	User, Password            string
	CAFile, CertFile, KeyFile string
	// Keytab, Principal and Service belong to GSSAPI.
	Keytab, Principal, Service string
}

func (s *Security) usesTLS() bool  { return strings.HasSuffix(s.Protocol, "ssl") }
func (s *Security) usesSASL() bool { return strings.HasPrefix(s.Protocol, "sasl") }

func (s *Security) check() error {
	switch {
	case !s.usesTLS() && s.CAFile+s.CertFile+s.KeyFile != "":
		return cqlerr.Configf("The kafka_ssl_* settings need kafka_security_protocol = 'ssl' or 'sasl_ssl'")
	case !s.usesSASL() && s.Mechanism+s.User+s.Password+s.Keytab+s.Principal+s.Service != "":
		return cqlerr.Configf("The kafka_sasl_* settings need kafka_security_protocol = 'sasl_plaintext' or 'sasl_ssl'")
	case !s.usesSASL():
	case s.Mechanism == "gssapi" && (s.Keytab == "" || s.Principal == ""):
		return cqlerr.Configf("GSSAPI needs kafka_sasl_kerberos_keytab and kafka_sasl_kerberos_principal")
	case s.Mechanism != "gssapi" && (s.Mechanism == "" || s.User == "" || s.Password == ""):
		return cqlerr.Configf("SASL needs kafka_sasl_mechanism, kafka_sasl_username and kafka_sasl_password")
	}
	return nil
}

// connect returns a client, which dials when it is first used.
func (s *Settings) connect(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(s.Brokers...), kgo.ClientID(s.ClientID), kgo.DisableClientMetrics(),
		kgo.RetryTimeoutFn(retryTimeout))
	if s.Security.usesTLS() {
		config, err := s.Security.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if s.Security.usesSASL() {
		mechanism, err := s.Security.mechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(options...)
}

// retryTimeout gives up on the first question early, so that the error is the broker's and not our own deadline.
func retryTimeout(request int16) time.Duration {
	if kmsg.Key(request) == kmsg.Metadata {
		return time.Second
	}
	return 30 * time.Second
}

func (s *Security) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile+s.KeyFile == "" {
		return config, nil
	}
	own, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	config.Certificates = []tls.Certificate{own}
	return config, err
}

func (s *Security) mechanism() (sasl.Mechanism, error) {
	switch s.Mechanism {
	case "plain":
		return plain.Auth{User: s.User, Pass: s.Password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha512Mechanism(), nil
	}
	config, err := krb5config.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil {
		return nil, err
	}
	keys, err := keytab.Load(s.Keytab)
	if err != nil {
		// The library's error can quote the file, which holds keys.
		return nil, fmt.Errorf("cannot read the keytab %s", s.Keytab)
	}
	user, realm, _ := strings.Cut(s.Principal, "@")
	login := krb5.NewWithKeytab(user, cmp.Or(realm, config.LibDefaults.DefaultRealm), keys, config, krb5.DisablePAFXFAST(true))
	return kerberos.Auth{Client: login, Service: cmp.Or(s.Service, "kafka"), PersistAfterAuth: true}.AsMechanismWithClose(), nil
}
