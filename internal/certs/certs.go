// Package certs makes the TLS configurations of a node: for its clients from files, and for its peers from the cluster's secret.
package certs

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"math/big"
	"sync"
	"time"
)

const (
	// MinSecretLength matters because whoever connects sees a key derived from the secret, and can guess offline.
	MinSecretLength = 24

	peerName     = "manto-node"
	reloadPeriod = time.Second
)

// FromSecret returns the two ends of a link on which each side proves that it knows the secret.
// Every node derives the same key and certificate, and trusts only that one.
func FromSecret(secret string) (server, client *tls.Config, err error) {
	if len(secret) < MinSecretLength {
		return nil, nil, fmt.Errorf("the cluster secret must have at least %d random characters", MinSecretLength)
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "manto cluster link 1", ed25519.SeedSize)
	if err != nil {
		return nil, nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{peerName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	own := []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}}
	server = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert}
	client = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, RootCAs: trusted, ServerName: peerName}
	return server, client, nil
}

// FromFiles returns a server's configuration that follows the files as they are replaced.
// While they do not make a valid pair, as in the middle of a renewal, the last good one is served.
func FromFiles(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	initial, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("loading the TLS certificate: %w", err)
	}
	var mu sync.Mutex
	current, loaded := &initial, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) >= reloadPeriod {
			if fresh, err := tls.LoadX509KeyPair(certFile, keyFile); err != nil {
				logger.Warn("cannot reload the TLS certificate; keeping the old one", "error", err)
			} else {
				current = &fresh
			}
			loaded = time.Now()
		}
		return current, nil
	}}, nil
}
