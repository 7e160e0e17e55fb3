# shellcheck shell=bash
# What the suites' run scripts share. Tools are installed once, under the user's cache directory.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/manto-peers
scratch=$(mktemp -d)
started=()

finish() {
  (($? == 0)) || tail -n 40 "$scratch"/*.log >&2 2>/dev/null || true
  if ((${#started[@]})); then
    kill "${started[@]}" 2>/dev/null || true
    wait "${started[@]}" 2>/dev/null || true
  fi
  rm -rf "$scratch"
}
trap finish EXIT

# need_debian PACKAGE...
need_debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# need_python NAME REQUIREMENT... puts a virtual environment with these packages on the PATH.
need_python() {
  local environment=$cache/python-$1
  shift
  if [ "$(cat "$environment/requirements" 2>/dev/null)" != "$*" ]; then
    python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$environment/requirements"
  fi
  PATH=$environment/bin:$PATH
}

# need_go_tool PACKAGE VERSION puts a Go program on the PATH.
need_go_tool() {
  local directory=$cache/${1##*/}-$2
  [ -x "$directory/${1##*/}" ] || GOBIN=$directory go install "$1@$2"
  PATH=$directory:$PATH
}

# need_manto builds manto from this checkout and puts it on the PATH.
need_manto() {
  go -C "$root" build -o "$scratch/bin/manto" ./cmd/manto
  PATH=$scratch/bin:$PATH
}

# start IP PORT COMMAND... runs a server until the script ends, and waits for its port.
start() {
  local ip=$1 port=$2 log=$scratch/$1-$2.log
  shift 2
  "$@" >"$log" 2>&1 &
  started+=($!)
  for _ in $(seq 1200); do
    (exec 3<>"/dev/tcp/$ip/$port") 2>/dev/null && return
    kill -0 $! 2>/dev/null || break
    sleep 0.1
  done
  return 1
}

# start_manto IP [FLAG...], start_cassandra IP and start_kafka IP each run one on a scratch directory.
start_manto() { start "$1" 9042 manto serve --data "$scratch/manto-$1" --listen "$@"; }
start_cassandra() { "$root/suites/peers/jars" org.apache.cassandra:cassandra-all:5.0.9 >/dev/null && start "$1" 9042 "$root/suites/peers/cassandra" "$scratch/cassandra-$1" "$1"; }
start_kafka() { "$root/suites/peers/jars" org.apache.kafka:kafka_2.13:4.4.0 >/dev/null && start "$1" 9092 "$root/suites/peers/kafka" "$scratch/kafka-$1" "$1"; }
