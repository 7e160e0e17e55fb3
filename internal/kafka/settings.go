package kafka

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mantodb/manto/internal/cqlerr"
	"github.com/mantodb/manto/internal/kafka/format"
)

// ErrorMode says what becomes of a message that cannot be read.
type ErrorMode string

// The modes, by ClickHouse's names.
const (
	ToDeadLetters ErrorMode = "dead_letter_queue"
	ToView        ErrorMode = "stream"
	Halt          ErrorMode = "default"
)

const (
	defaultBlockSize     = 16384
	defaultFlushInterval = 100 * time.Millisecond

	passwordSetting = "kafka_sasl_password"
	registrySetting = "format_avro_schema_registry_url"
	hidden          = "[HIDDEN]"
)

// Settings are those of one Kafka table.
type Settings struct {
	Brokers, Topics []string
	Group, ClientID string
	format.Options
	ErrorMode ErrorMode
	// A block is sent on when it has BlockSize messages, or FlushInterval after its first.
	BlockSize     int
	FlushInterval time.Duration
	Security      Security
}

// withoutMeaning are ClickHouse's settings that tune or work around what is not so here.
var withoutMeaning = []string{
	"kafka_num_consumers", "kafka_thread_per_consumer", "kafka_commit_every_batch", "kafka_poll_timeout_ms", "kafka_poll_max_batch_size",
	"kafka_row_delimiter", "kafka_keeper_path", "kafka_replica_name", "input_format_import_nested_json",
}

// ParseSettings checks and reads the settings of a CREATE TABLE.
func ParseSettings(given map[string]string) (*Settings, error) {
	s := &Settings{
		ClientID: "manto", Options: format.Options{Delimiter: ','}, ErrorMode: ToDeadLetters,
		BlockSize: defaultBlockSize, FlushInterval: defaultFlushInterval,
	}
	skipBroken := 0
	setters := s.setters(&skipBroken)
	// In reverse, so that kafka_flush_interval_ms overrides stream_flush_interval_ms.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(given))) {
		switch set := setters[name]; {
		case slices.Contains(withoutMeaning, name):
		case set == nil:
			return nil, cqlerr.Configf("Unknown setting %s%s", name, cqlerr.Suggest(name, maps.Keys(setters)))
		case strings.Contains(given[name], hidden):
			return nil, cqlerr.Configf("Put the secret back into %s: DESCRIBE has hidden it", name)
		default:
			if err := set(given[name]); err != nil {
				return nil, cqlerr.Configf("Invalid value for %s: %v", name, err)
			}
		}
	}
	if s.ErrorMode == Halt && skipBroken > 0 {
		s.ErrorMode = ToDeadLetters
	}
	switch {
	case len(s.Brokers) == 0 || len(s.Topics) == 0 || s.Group == "" || s.Format == "":
		return nil, cqlerr.Configf("A Kafka table needs kafka_broker_list, kafka_topic_list, kafka_group_name and kafka_format")
	case s.Format == format.AvroConfluent && s.Registry == nil:
		return nil, cqlerr.Configf("AvroConfluent needs %s", registrySetting)
	}
	return s, s.Security.check()
}

func (s *Settings) setters(skipBroken *int) map[string]func(string) error {
	flush := func(value string) error {
		var milliseconds int
		err := number(&milliseconds, 0)(value)
		s.FlushInterval = time.Duration(milliseconds) * time.Millisecond
		return err
	}
	security := &s.Security
	return map[string]func(string) error{
		"kafka_broker_list": list(&s.Brokers), "kafka_topic_list": list(&s.Topics),
		"kafka_group_name": text(&s.Group), "kafka_client_id": text(&s.ClientID),
		"kafka_max_block_size": number(&s.BlockSize, 1), "kafka_skip_broken_messages": number(skipBroken, 0),
		"kafka_flush_interval_ms": flush, "stream_flush_interval_ms": flush,
		"kafka_handle_error_mode": oneOf(&s.ErrorMode, ToDeadLetters, ToView, Halt),
		"kafka_format": func(value string) (err error) {
			s.Format, err = format.Lookup(value)
			return err
		},
		"format_csv_delimiter": s.setDelimiter, registrySetting: s.setRegistry,
		// These two are accepted with the value that says what always happens.
		"kafka_commit_on_select": oneOf(new(string), "0", "false"), "input_format_skip_unknown_fields": oneOf(new(string), "1", "true"),

		"kafka_security_protocol": oneOf(&security.Protocol, "plaintext", "ssl", "sasl_plaintext", "sasl_ssl"),
		"kafka_sasl_mechanism":    oneOf(&security.Mechanism, "plain", "scram-sha-256", "scram-sha-512", "gssapi"),
		"kafka_sasl_username":     text(&security.User), passwordSetting: text(&security.Password),
		"kafka_ssl_ca_location": text(&security.CAFile), "kafka_ssl_certificate_location": text(&security.CertFile),
		"kafka_ssl_key_location": text(&security.KeyFile), "kafka_sasl_kerberos_keytab": text(&security.Keytab),
		"kafka_sasl_kerberos_principal": text(&security.Principal), "kafka_sasl_kerberos_service_name": text(&security.Service),
	}
}

func (s *Settings) setDelimiter(value string) error {
	if s.Delimiter, _ = utf8.DecodeRuneInString(value); utf8.RuneCountInString(value) != 1 || strings.ContainsAny(value, "\"\r\n") {
		return errors.New("it must be one character, and no quote or line break")
	}
	return nil
}

func (s *Settings) setRegistry(value string) error {
	at, err := url.Parse(value)
	if err != nil || at.Scheme != "http" && at.Scheme != "https" {
		return errors.New("it must be an http or https URL") // the parser's error would repeat a password
	}
	s.Registry = format.NewRegistry(at)
	return nil
}

func text(into *string) func(string) error {
	return func(value string) error {
		*into = value
		return nil
	}
}

func list(into *[]string) func(string) error {
	return func(value string) error {
		*into = slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(value, ",", " "))))
		return nil
	}
}

func number(into *int, least int) func(string) error {
	return func(value string) error {
		parsed, err := strconv.ParseInt(value, 10, 32)
		if *into = int(parsed); err != nil || *into < least {
			return errors.New("it must be a whole number, at least " + strconv.Itoa(least))
		}
		return nil
	}
}

func oneOf[Choice ~string](into *Choice, choices ...Choice) func(string) error {
	return func(value string) error {
		if *into = Choice(strings.ToLower(value)); !slices.Contains(choices, *into) {
			return cqlerr.Configf("it must be one of %q", choices)
		}
		return nil
	}
}

// Redact returns a setting's value as it may be shown.
func Redact(name, value string) string {
	if name == passwordSetting {
		return hidden
	}
	if at, err := url.Parse(value); name == registrySetting && (err != nil || at.User != nil) {
		at = cmp.Or(at, new(url.URL))
		return at.Scheme + "://" + hidden + "@" + at.Host + at.Path
	}
	return value
}
